# shellcheck shell=bash disable=SC2154  # the folders are set in tools/recipe.sh
# The papers' evaluation sets outside IPAPack++. Each is read from $download_dir/NAME into $data_dir/eval/NAME.

github=${GITHUB_URL:-https://github.com}

# eval_set NUMBER NAME READER HOW_TO_GET_IT [ARGUMENT...]
eval_set() {
  local source=$download_dir/$2 out=$data_dir/eval/$2
  in_range "$1" || return 0
  if [[ -e $source ]]; then
    stage "$1" "prepare $2" "$out/corpus.json" "$source" -- zipa prepare "$3" "$source" --out "$out" "${@:5}"
  elif [[ ! -e $out && ! -e $data_dir/$2 ]]; then
    say "skipping $2: $4, and put it in $source"
  fi
}

from_hub() {
  [[ -e $2 ]] || { zipa download "$1" --out "$2.partial" && mv "$2.partial" "$2"; }
}

# A set that cannot be fetched leaves a gap in the tables, and does not hold up the rest.
download_eval_sets() {
  in_range "$1" || return 0
  say "stage $1: download the open evaluation sets"
  "$root/local/download_archive.sh" "$github/pacscilab/voxangeles/archive/HEAD.tar.gz" "$download_dir/voxangeles" || :
  "$root/local/download_archive.sh" "$github/dmort27/tusom2021/archive/HEAD.tar.gz" "$download_dir/tusom" || :
  from_hub changelinglab/l2arcticperceived-pr "$download_dir/prism-l2arctic" || :
  from_hub changelinglab/speechaccentarchive-pr "$download_dir/prism-accent-archive" || :
}

prepare_eval_sets() {
  eval_set "$1" voxangeles voxangeles "clone github.com/pacscilab/voxangeles"
  eval_set "$1" tusom tusom "clone github.com/dmort27/tusom2021"
  eval_set "$1" doreco doreco "download each language's _ph.csv and audio from doreco.huma-num.fr"
  eval_set "$1" timit timit "license LDC93S1 from the Linguistic Data Consortium"
  eval_set "$1" buckeye buckeye "register at buckeyecorpus.osu.edu, download s01.zip to s40.zip"
  eval_set "$1" l2arctic l2arctic "accept the licence at psi.engr.tamu.edu/l2-arctic-corpus, download version 5"
  eval_set "$1" prism prism "if you have PRiSM's Kaldi-style test_* folders, gather them"
  for name in l2arctic accent-archive; do
    [[ -e $data_dir/eval/prism/$name ]] ||
      eval_set "$1" "prism-$name" prism "download it from huggingface.co/changelinglab" --language eng
  done
}
