from mdplang.editors import textmate
from mdplang.frontends.language.keywords import PLACES, phrases, signatures
from mdplang.frontends.language.names import BUILT_IN_FUNCTIONS
from mdplang.frontends.language.parser import RESERVED, grammar
from mdplang.support.files import bundled


def test_the_file_is_up_to_date():
    stored = (bundled("grammar") / "mdp.tmLanguage.json").read_text("utf-8")
    assert stored == textmate.text() + "\n", "run `python -m mdplang.editors.textmate > grammar/mdp.tmLanguage.json`"


def test_no_keyword_or_function_is_missed():
    spellings = {each.pattern.value for each in grammar().terminals if each.pattern.type == "str"}
    found = {word for place in PLACES for phrase in phrases(place) for word in phrase.split()}
    assert found | RESERVED == set(filter(str.isalpha, spellings))
    assert set(signatures()) >= BUILT_IN_FUNCTIONS
