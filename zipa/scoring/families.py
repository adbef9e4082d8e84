"""The top-level families of widely recorded languages, by ISO 639-3 code."""

_MEMBERS = {
    "Indo-European": "afr asm ast bel ben bos bre bul cat ces ckb cym dan deu ell eng fas fra fry gla gle glg guj hin "
    "hrv hye isl ita kmr kur lad lav lit ltz mar mkd nep nld nno nob nor npi oci ori ory pan pol por pus ron rus sin "
    "slk slv snd spa sqi srp swe tgk ukr urd",
    "Afro-Asiatic": "ajp amh ara hau heb kab mlt orm som tir tzm",
    "Atlantic-Congo": "aka bin dag dyo efi ewe ffm fub ful ibo kin lin lug nso nya run sna swa swh umb wol xho yor zul",
    "Austronesian": "ace ceb cha fil haw hil ilo ind jav mlg mri msa sun tgl",
    "Sino-Tibetan": "bod cmn hak mya nan njm wuu yue",
    "Turkic": "aze bak chv kaz kir sah tat tuk tur uig uzb",
    "Uralic": "est fin hun mhr myv sme",
    "Dravidian": "kan mal tam tel",
    "Austroasiatic": "khm vie",
    "Tai-Kadai": "lao tha",
    "Mongolic": "mon",
    "Japonic": "jpn",
    "Koreanic": "kor",
    "Kartvelian": "kat",
    "Basque": "eus",
}
_FAMILY = {code: family for family, codes in _MEMBERS.items() for code in codes.split()}


def family_of(language: str) -> str:
    return _FAMILY.get(language, "not listed")
