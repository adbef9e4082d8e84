#!/usr/bin/env bash
# Prepare open speech from Debian's packages, with held-out speakers and a pool for noisy student.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/debian.sh"
source "$root/local/espeak.sh"

option --setting "" "large takes all the speech, and not only some of each speaker's; its folders are named open-large"
option --tokens phones "the token list: zipa (ZIPA's 127), phones (whole phones) or unigram (SentencePiece)"
list_option --corpus "more to train on: a prepared folder, or one that 'zipa prepare auto' reads"
list_option --pool "more speech without transcripts: a prepared folder, or a folder of recordings"
list_option --cap "PART=CUTS: take at most so many cuts of each speaker of a part, or all"
list_option --weight "PART=TIMES: an epoch has each cut of the part so many times, such as 2 or 0.5"
option --synthetic-minutes 90 "how much speech espeak-ng makes; 0 for none"
option --voxangeles "" "a copy of VoxAngeles: 12 languages to choose on, and the others to score on"
option --tusom "" "a copy of Tusom2021, to score on"
option --speechocean "" "a copy of speechocean762's training half, for the pool"

# The most cuts of one speaker in each part. Voices are scarcer than hours, and the encoder's time goes by hours.
declare -A cap_of=(
  [asterisk]=250 [fillets]=250 [tuxpaint]=all [klettres]=all [gcin-voice]=all
  [tuxpaint-dev]=130 [fillets-dev]=80 [fillets-test]=80 [festvox-ru]=25
  [pool-asterisk]=all [pool-tuxpaint]=60 [pool-klettres]=all [pool-ktuberling]=all [pool-speechocean]=8
)
# A speaker may have recorded for several packages, so all Dutch and Romanian is kept for dev and test.
unheard=(--without nld --without ron)
cleaning=(--trim --max-seconds 20 --max-phone-rate 17)
noises=('--without=*-'{2tone,beep,beeperr,confbridge-{join,leave},'silence-*',tt-monkeys})
undecodable=(--without 'klettres-cs-syllab-*') # by FFmpeg
voxangeles_dev=(ace ajp aka ben bfd bhk bin bsq bwr cha cji cpn)

# Where the default G2P does not match the sound. Each table says how.
tables=$root/egs/open/g2p
sentence_g2p=(--g2p spa=espeak --g2p "bel=letters:$tables/bel.tsv" --g2p "bul=letters:$tables/bul.tsv")
syllable_g2p=(
  --g2p "mal=letters:$tables/mal-syllables.tsv,epitran"
  --g2p "por=letters:$tables/por-syllables.tsv"
  --g2p "spa=letters:$tables/spa-syllables.tsv"
  --g2p "tsn=letters:$tables/tsn-syllables.tsv"
)

read_caps() {
  local entry
  for entry in ${setting:+asterisk fillets pool-tuxpaint pool-speechocean}; do cap_of[$entry]=all; done
  for entry in "${cap[@]}"; do
    [[ $entry =~ ^(.+)=([1-9][0-9]*|all)$ ]] || refuse "--cap takes a part and a number, such as tuxpaint=500"
    [[ -n ${cap_of[${BASH_REMATCH[1]}]:-} ]] || refuse "--cap $entry names none of the parts: ${!cap_of[*]}"
    cap_of[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
  done
}

# download NAME PACKAGE...
download() {
  stage 0 "download $1" "$download_dir/$1" -- download_debian_packages "$download_dir/$1" "${@:2}"
}

# part NUMBER NAME SPLIT READER SOURCE [ARGUMENT...]
part() {
  local limit=() also_depends_on
  [[ ${cap_of[$2]} == all ]] || limit=(--cuts-per-speaker "${cap_of[$2]}")
  # shellcheck disable=SC2034  # for stage_state
  also_depends_on=$(cat "$tables"/*.tsv)
  prepare_part "$1" "$2" "$4" "$5" --split "$3" --keep-ties "${cleaning[@]}" "${limit[@]}" "${@:6}"
}

# eval_set NAME READER SOURCE [ARGUMENT...]
eval_set() {
  local source out=$data_dir/eval/$1
  source=$(realpath -m -- "$3")
  stage 4 "prepare $1" "$out/test" "$source" -- zipa prepare "$2" "$source" --out "$out" --keep-ties "${@:4}"
}

prepare_labelled() {
  local parts=() d=$download_dir
  part 1 asterisk train asterisk "$d/asterisk" "${noises[@]}" "${sentence_g2p[@]}"
  part 1 fillets train fillets "$d/fillets" "${unheard[@]}"
  part 1 tuxpaint train tuxpaint "$d/tuxpaint" "${unheard[@]}" "${sentence_g2p[@]}"
  part 1 klettres train klettres "$d/klettres" "${unheard[@]}" "${undecodable[@]}" "${syllable_g2p[@]}"
  part 1 gcin-voice train gcin-voice "$d/gcin-voice"
  if [[ $synthetic_minutes != 0 ]]; then
    stage 1 "synthesise words" "$d/synthetic/words.tsv" -- \
      zipa synthesise --out "$d/synthetic" --minutes "$synthetic_minutes"
    prepare_part 1 synthetic synthetic "$d/synthetic" --keep-ties
  fi

  part 1 tuxpaint-dev dev tuxpaint "$d/tuxpaint" --only ron
  part 1 fillets-dev dev fillets "$d/fillets" --only fillets-nl-small
  part 1 fillets-test test fillets "$d/fillets" --only fillets-nl-big
  part 1 festvox-ru test festvox-ru "$d/festvox-ru"

  add_parts 1 auto "${corpus[@]}" -- --keep-ties
  stage 1 "combine the corpora" "$data_dir/train" "${parts[@]}" -- \
    zipa combine "${parts[@]}" --out "$data_dir" "${weight[@]/#/--weight=}" \
    --dev-from tuxpaint-dev --dev-from fillets-dev --test-from fillets-test --test-from festvox-ru
}

prepare_pool() {
  local parts=() d=$download_dir
  # shellcheck disable=SC2034  # for prepare_part
  local parts_dir=$data_dir/pool/parts
  part 3 pool-asterisk train asterisk "$d/asterisk" --pool "${noises[@]}" "${sentence_g2p[@]}"
  part 3 pool-tuxpaint train tuxpaint "$d/tuxpaint" --pool "${unheard[@]}" "${sentence_g2p[@]}"
  part 3 pool-klettres train klettres "$d/klettres" --pool "${unheard[@]}" "${syllable_g2p[@]}"
  part 3 pool-ktuberling train ktuberling "$d/ktuberling" --pool "${unheard[@]}"
  if [[ -n $speechocean ]]; then
    part 3 pool-speechocean train kaldi "$(realpath -m -- "$speechocean")" --pool --withhold 100 \
      --language eng --licence "free for commercial and other use"
  fi
  add_parts 3 audio "${pool[@]}" -- --pool
  stage 3 "combine the pool" "$data_dir/pool/train" "${parts[@]}" -- zipa combine "${parts[@]}" --out "$data_dir/pool"
}

begin "$@"
read_caps

stage 0 "download asterisk" "$download_dir/asterisk" -- "$root/local/download_asterisk.sh" "$download_dir/asterisk"
download fillets fillets-ng-data{,-cs,-nl}
download tuxpaint tuxpaint-stamps-default
download klettres klettres-data
download ktuberling ktuberling-data
download gcin-voice gcin-voice
download festvox-ru festvox-ru
if in_range 1 || in_range 3; then fetch_espeak; fi

prepare_labelled

stage 2 "build the token list" "$data_dir/lang/tokens.txt" "$data_dir/train" -- \
  zipa tokens "$tokens" --data "$data_dir" --out "$data_dir/lang"

prepare_pool

if [[ -n $voxangeles ]]; then
  eval_set voxangeles-dev voxangeles "$voxangeles" "${voxangeles_dev[@]/#/--only=}"
  eval_set voxangeles voxangeles "$voxangeles" "${voxangeles_dev[@]/#/--without=}"
fi
if [[ -n $tusom ]]; then eval_set tusom tusom "$tusom"; fi

stage 5 "describe the corpus" "$data_dir/report.html" "$data_dir/report.json" -- zipa report "$data_dir"

fetch_stage 6 --config "$conf/teacher.yaml"
