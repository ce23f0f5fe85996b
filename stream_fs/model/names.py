"""What a column's name suggests about its values.

A name alone leaves a column out only if it can mean nothing but an identifier. Any other
suggestion just tells how to read the values, and the engine judges those.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

Hint = Literal["identifier", "code", "label", "date", "event", "time"]
"""Every number under a name for a `code` is a word. Under one for a `label`, only whole ones.

An `event`, such as `admitted`, may hold its date, but also a flag or a count.
"""

_REMEMBERED = 100_000

# The patterns match a name's words, in lower case, with one space between and no digits.
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_PERSON = "patient|pat|pt|subject|subj|person|participant|member|beneficiary|client|respondent"
_PAPER = "record|account|acct|claim|chart|accession|nhs|social security|passport"
_EVENT = "encounter|enc|visit|admission|hadm|stay|icustay|episode|case|sample|specimen|row"
_SOMEONE = (
    rf"({_PERSON}|mother|father|parent|spouse|partner|child|baby|guardian|guarantor|carer|"
    r"caregiver|relative|next of kin|nok|(emergency )?contact|doctor|dr|physician|surgeon|"
    r"clinician|consultant|attending|gp|pcp|nurse|midwife)(s| s)?"
)
_OWN_NAME = r"surname|forename|nickname|(first|last|middle|maiden) ?name"
_REACH = r"e ?mail|(tele|cell|mobile)?phone|fax"
_PERSONAL = re.compile(
    rf"(.* )?({_OWN_NAME}|next of kin|{_SOMEONE} ?((given|family|full) ?)?name)"
    rf"|({_OWN_NAME}|name)( of)? {_SOMEONE}"
    rf"|((.* )?{_SOMEONE} )?((home|work|mobile|cell|primary) )?({_REACH})( ?(nbr|no|num|number))?"
    rf"|(.* )?{_SOMEONE} (address|mobile)"
)
"""Someone's name, or how to reach them. A drug's full name and a gene's family name are not."""
_IDENTIFIER = re.compile(
    rf"(.* )?({_PERSON}|{_PAPER}|{_EVENT}|visit occurrence|unique|national) ?(id|identifier|key)"
    r"|patient(unit|healthsystem)stayid"
    rf"|(.* )?(uuid|guid|ssn|({_PERSON}) ?name|(e ?mail|street|ip) address)"
    rf"|(({_PERSON}|medical) )?({_PERSON}|{_PAPER}|phone|telephone) ?(nbr|no|num|number)"
    rf"|(({_PERSON}) )?(mrn|csn|surname|forename|(first|last|middle|given|family|full) ?name)"
    r"|patient|subject|participant|id|identifier|u?subjid|seqn|unnamed|index level|row ?names?"
)
_PATIENT_NAMES = (
    re.compile(rf"(unique )?({_PERSON}) ?(id|identifier|key|nbr|no|num|number|uuid|guid)|u?subjid"),
    re.compile(
        rf"(.* )?(({_PERSON}) ?(id|identifier|key)|mrn|ssn)"
        r"|(medical record|nhs) ?(nbr|no|num|number)"
    ),
    re.compile("patient|subject|participant|seqn|patienthealthsystemstayid"),
    re.compile("id"),
)
"""Identifiers that may be a patient's, the likeliest first."""
_RANK = "primary|principal|secondary|main|other|admit|admitting|admission|discharge|final|patient"
_CODE = re.compile(
    r"(.* )?(codes?|icd|icd cm|icd pcs|drg|msdrg|cpt|hcpcs|snomed|loinc|ndc|rxnorm|rxcui|opcs)"
    r"|(.* )?(type|source|disposition|status|category|class|diag|dx|proc|dept|unit) cd"
    rf"|(({_RANK}) )*(diag|diagnosis|dx|dgns|procedure)"
)
_LABEL = re.compile(
    r"(.* )?(id|zip|zipcode|postcode|fips|phone|(hospital|ward|unit|site|provider|item|concept)id)"
    r"|(admission|admit|visit|encounter|discharge|payer|insurance|blood) (type|source|location)"
    rf"|(({_RANK}) )*(disposition|destination|race|ethnicity|marital status|religion|occupation|"
    r"payer|insurer|specialty|department|ward|hospital|site|center|centre|clinic|region|country)"
)
_DATE = re.compile(
    r"(.* )?(date|datetime|dttm|timestamp|dob|\w*dte)|date( .*)?"
    r"|(birth|admit|death|chart|start|end)date"
)
_DATED_EVENT = re.compile(r"(re)?admitted|discharged|enrolled|randomi[sz]ed|diagnosed")
_TIME = re.compile(r"(.* )?(\w*time|ts|dt|at|on|epoch|created|updated)( (ms|us|ns|utc))?")
_HINTS: tuple[tuple[Hint, re.Pattern[str]], ...] = (
    ("identifier", _IDENTIFIER),
    ("identifier", _PERSONAL),
    ("code", _CODE),
    ("label", _LABEL),
    ("date", _DATE),
    ("event", _DATED_EVENT),
    ("time", _TIME),
)
_QUANTITY = re.compile(
    r"\b(n|num|count|counts|total|sum|mean|avg|median|min|max|per|pct|percent|rate|ratio|score|"
    r"age|days|weeks|months|years|hours|minutes|since|to|until|from|by|in|duration|length|diff|"
    r"size|income|cost|weight|distance|lv|rv|mm|cm(?<!icd cm))\b|^(number|no|has|is) "
)
"""Words that make `days_to_code` or `lv_id` a measurement, whatever the name ends in."""
_GENE = re.compile(r"(id|csn|cpt|drg|ndc)\d", re.IGNORECASE)
_UNIT = re.compile(
    r".*?\w[ _(\[]+((?:[kmµu]|mc)?g|lbs?|[cm]?m|m?l|mmhg|bpm|years|months|weeks|days|hours|min|"
    r"(?:[mµunp]?(?:g|mol|eq)|i?u)[/_][dm]?l)[)\]]?",
    re.IGNORECASE,
)
_LONGEST_ENDING = 64
_SEVERAL = re.compile(
    r"(.* )?(codes|diagnoses|procedures|medications|meds|drugs|allergies|comorbidities|"
    r"conditions|problems|symptoms|tags|list)"
)
_PRESSURE = re.compile(r"\b(n?i?bp|abp|blood ?pressure|b p|pap|mm ?hg)\b")
_ONE_PRESSURE = re.compile(r"\b(sys|systolic|dia|dias|diastolic|mean|map)\b")
PRESSURE_PARTS = (".systolic", ".diastolic")
"""What is added to the name of a column that holds `120/80`."""


@lru_cache(maxsize=_REMEMBERED)
def unit_of(name: str) -> str | None:
    """The unit that a name ends in: `kg` for `Weight (kg)`, `mg/dl` for `glucose_mg_dl`."""
    unit = _UNIT.fullmatch(name[-_LONGEST_ENDING:])
    return unit and unit[1].lower().replace("_", "/")


@lru_cache(maxsize=_REMEMBERED)
def hint_of(name: str) -> Hint | None:
    if _GENE.fullmatch(name):
        return None
    return _hint_of_words(_words(name))


@lru_cache(maxsize=_REMEMBERED)
def names_several(name: str) -> bool:
    """Whether a name such as `medications` speaks of a list."""
    return bool(_SEVERAL.fullmatch(_words(name)))


@lru_cache(maxsize=_REMEMBERED)
def names_pressure(name: str) -> bool:
    """Whether a name speaks of a blood pressure, and not of just one of its numbers."""
    words = _words(name)
    return bool(_PRESSURE.search(words)) and len(_ONE_PRESSURE.findall(words)) != 1


@lru_cache(maxsize=_REMEMBERED)
def loosely(name: str) -> str:
    """The same for `Died 30d` and `died_30d`."""
    return "".join(name.casefold().replace("_", " ").split())


def matched(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The names, with each `wanted` one that they lack in place of its only loose match."""
    names = list(names)
    for name in (name for name in wanted if name not in names):
        alike = [n for n in names if loosely(n) == loosely(name) and n not in wanted]
        if len(alike) == 1:
            names[names.index(alike[0])] = name
    return names


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=1024)
def _hint_of_words(words: str) -> Hint | None:
    hints = () if _QUANTITY.search(words) else _HINTS
    return next((hint for hint, pattern in hints if pattern.fullmatch(words)), None)


@lru_cache(maxsize=1024)
def patient_rank(name: str) -> int:
    """From 1, how plainly an identifier's name says that it is a patient's. 0 if it does not."""
    words = " ".join(_WORD.findall(name)).lower()
    return next((k for k, names in enumerate(_PATIENT_NAMES, 1) if names.fullmatch(words)), 0)
