import json
import lzma
import tomllib
from importlib.resources import files

import pytest

from rehit.errors import UserError
from rehit.policy import Upstream
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules, Lifetime
from rehit.providers.tokens import TOKENIZERS

NATIVE = {"claude": ("anthropic", "anthropic"), "gemini": ("gemini", "gemini")}


def rules(profile, wire, model, overrides="", **upstream):
    book = Rulebook(tomllib.loads(overrides).get("rules", ()))
    return book.rules_for(Upstream(name="up", profile=profile, **upstream), wire, model)


def native(model):
    return rules(*NATIVE.get(model.removeprefix("models/").split("-")[0], ("openai", "responses")), model)


def test_every_row_has_a_source_and_a_date():
    rows = tomllib.loads(files("rehit.providers").joinpath("rules.toml").read_text())["rules"]
    assert all(row["source"] and row["date"] for row in rows)


def test_every_model_in_the_workloads_is_known(workloads):
    models = set()
    for file in [*workloads.glob("recorded/*.xz"), *workloads.glob("agents/*.xz")]:
        with lzma.open(file, "rt") as lines:
            # An agent's file holds one model.
            for entry in map(json.loads, lines if file.parent.name == "recorded" else [next(lines)]):
                models.add(entry["body"].get("model") or entry["path"].split("/")[-1].split(":")[0])
    assert len(models) > 50
    assert [model for model in models if not native(model).known] == []
    assert {native(model).tokenizer for model in models} <= set(TOKENIZERS)


@pytest.mark.parametrize(
    ("model", "minimum", "read", "system_messages", "binds"),
    [
        ("claude-opus-5-6", 1024, 0.05, True, True),
        ("claude-fable-5-2", 512, 0.025, True, True),
        ("claude-mythos-5-1", 512, 0.025, True, True),
        ("claude-fable-5", 512, 0.1, True, False),
        ("claude-opus-5-5", 512, 0.05, True, True),
        ("claude-haiku-5-5", 512, 0.1, True, True),
        ("claude-opus-5", 512, 0.1, True, False),
        ("claude-sonnet-5", 1024, 0.1, False, False),
        ("claude-opus-4-8", 1024, 0.1, True, False),
        ("claude-opus-4-7", 2048, 0.1, False, False),
        ("claude-opus-4-6", 4096, 0.1, False, False),
        ("claude-sonnet-4-6", 1024, 0.1, False, False),
        ("claude-haiku-4-5", 4096, 0.1, False, False),
        ("claude-3-5-haiku-latest", 2048, 0.1, False, False),
        ("gpt-6.3-astra", 1024, 0.05, True, False),
        ("gpt-5.6-terra", 1024, 0.1, True, False),
        ("gpt-4.1-mini-2025-04-14", 1024, 0.25, True, False),
        ("gpt-4o", 1024, 0.5, True, False),
        ("gemini-4-argon", 4096, 0.05, False, False),
        ("gemini-3.8-flash", 4096, 0.1, False, False),
        ("models/gemini-2.5-flash", 2048, 0.1, False, False),
    ],
)
def test_a_listed_model_gets_its_documented_rules(model, minimum, read, system_messages, binds):
    found = native(model)
    assert found.known
    assert (found.min_tokens, found.read) == (minimum, read)
    assert (found.system_messages, found.binds_reasoning) == (system_messages, binds)


@pytest.mark.parametrize(
    ("spelling", "own"),
    [
        ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6"),
        ("openrouter/anthropic/claude-3.7-sonnet:thinking", "claude-3-7-sonnet"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet-20241022"),
        ("Claude-Opus-4-8[1m]", "claude-opus-4-8"),
        ("openai.gpt-5.6-sol", "gpt-5.6-sol"),
        ("azure/gpt-35-turbo", "gpt-3.5-turbo"),
        ("openai/o4-mini", "o4-mini"),
        ("google/gemini-2.5-flash", "gemini-2.5-flash"),
    ],
)
def test_a_cloud_or_gateway_spelling_finds_the_model(spelling, own):
    found = rules("litellm", "chat", spelling)
    assert (found.model, found.known) == (own, True)


def test_an_alias_names_the_model_behind_a_deployment():
    assert rules("azure", "chat", "prod").max_markers == 0
    assert rules("azure", "chat", "prod", aliases={"prod": "gpt-5.6-terra"}).max_markers == 4


@pytest.mark.parametrize("profile", ["openrouter", "litellm"])
def test_claude_in_chat_on_a_gateway_takes_markers_but_no_system_messages(profile):
    found = rules(profile, "chat", "anthropic/claude-opus-4.8")
    assert (found.caches, found.max_markers, found.system_messages) == (True, 4, False)
    assert not found.drops_attribution


@pytest.mark.parametrize("profile", ["anthropic", "openai", "azure", "vertex", "bedrock", "generic"])
def test_claude_in_chat_elsewhere_takes_no_markers(profile):
    assert rules(profile, "chat", "claude-sonnet-4-6").max_markers == 0


def test_gpt_takes_markers_from_5_6_and_the_long_lifetime_only_in_responses():
    chat, responses = (rules("openai", wire, "gpt-5.6-terra") for wire in ("chat", "responses"))
    assert (chat.matching, chat.max_markers, chat.long) == ("message_ends", 4, None)
    assert responses.long == Lifetime(43200, 2.5)
    assert rules("openai", "responses", "gpt-5.5").max_markers == 0


def test_the_route_changes_the_minimum():
    assert rules("bedrock", "anthropic", "claude-opus-4-7").min_tokens == 4096
    assert rules("vertex", "gemini", "gemini-3.8-flash").min_tokens == 6144


@pytest.mark.parametrize(
    ("profile", "wire", "model", "signs"),
    [
        ("openai", "chat", "gpt-5.6-terra", "never"),
        ("openai", "responses", "gpt-4.1", "never"),
        ("openai", "responses", "gpt-5", "always"),
        ("openrouter", "chat", "openai/gpt-5", "always"),
        ("anthropic", "anthropic", "claude-sonnet-4-6", "when_asked"),
        ("anthropic", "anthropic", "claude-opus-5-6", "always"),
        ("gemini", "gemini", "gemini-2.0-flash", "never"),
    ],
)
def test_reasoning_is_unsigned_only_where_a_reply_cannot_carry_it(profile, wire, model, signs):
    assert rules(profile, wire, model).signs_reasoning == signs


@pytest.mark.parametrize("model", ["claude-opus-5-7", "claude-sonnet-4-9", "claude-novel-1"])
def test_an_unknown_claude_takes_markers_and_binds_its_reasoning(model):
    found = native(model)
    assert (found.known, found.max_markers, found.binds_reasoning, found.price_provider) == (False, 4, True, "")


def test_an_unknown_model_or_host_gets_the_safe_defaults():
    assert rules("openai", "chat", "Novel/Model") == CacheRules(model="Novel/Model")
    found = rules("generic", "chat", "gpt-5.6-terra")
    assert found == CacheRules(model="gpt-5.6-terra", source=found.source, date=found.date)


@pytest.mark.parametrize(("profile", "model"), [("generic", "claude-sonnet-4-6"), ("litellm", "team-sonnet")])
def test_a_name_that_may_be_any_claude_binds_its_reasoning(profile, model):
    found = rules(profile, "anthropic", model)
    assert (found.binds_reasoning, found.max_markers) == (True, 0)


@pytest.mark.parametrize("profile", ["ollama", "llamacpp", "vllm"])
@pytest.mark.parametrize("model", ["", "qwen3:8b", "claude-opus-5-5", "gpt-5.6"])
def test_a_local_engine_ignores_the_models_name(profile, model):
    found = rules(profile, "chat", model)
    assert (found.matching, found.max_markers, found.signs_reasoning) == ("prefix", 0, "never")
    assert found.min_tokens <= 16
    assert not (found.system_messages or found.extra_system_block or found.price_provider or found.binds_reasoning)


def test_an_override_changes_only_its_keys_and_its_models():
    table = '[[rules]]\nmodels = ["Claude-Opus-*"]\nmin_tokens = 64\nlong = false\ndate = 2027-02-01'
    found = rules("anthropic", "anthropic", "claude-opus-5-6", table)
    assert (found.min_tokens, found.long, found.date, found.max_markers) == (64, None, "2027-02-01", 4)
    assert rules("anthropic", "anthropic", "claude-sonnet-4-6", table).min_tokens == 1024


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("minimum = 5", "minimum"),
        ('min_tokens = "many"', "min_tokens"),
        ("step_tokens = 0", "step_tokens"),
        ("read = 10", "read"),
        ("read = nan", "read"),
        ("short = { seconds = 0 }", "short.seconds"),
        ("price = { input = -1, output = 1 }", "price.input"),
        ('tokenizer = "bpe"', "tokenizer"),
        ('profiles = ["antropic"]', "antropic"),
        ('models = "gpt-4o"', "models"),
    ],
)
def test_a_bad_override_is_refused_in_one_line_that_names_it(line, named):
    with pytest.raises(UserError, match=rf"^\[\[rules\]\] table 2: .*{named}.*$"):
        rules("openai", "chat", "gpt-4o", f"[[rules]]\n[[rules]]\n{line}")
