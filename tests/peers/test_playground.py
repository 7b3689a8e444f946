"""The playground of `ravelin serve`, in Chromium."""

import base64
import json
import re
import subprocess
import zlib

import pytest
from playwright.sync_api import expect, sync_playwright

from support import RAVELIN, tool

TOKEN = "open-sesame"
HEADER = 'pack t "1.0.0" language 1\n'
KITE = (
    'rule kite on outbound {\n when text contains "kite"\n redact low "A kite"\n hit "kite"\n miss "owl"\n}\n'
)

expect.set_options(timeout=60_000)


def serve(home, **env):
    command = [RAVELIN, "serve", "--json", "--listen=127.0.0.1:0", "--timeout=120"]
    with subprocess.Popen(
        command, cwd=home, env={"HOME": str(home), **env}, stdout=subprocess.PIPE
    ) as server:
        yield json.loads(server.stdout.readline())["url"]
        server.terminate()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("playground"))


@pytest.fixture
def url_with_token(tmp_path):
    yield from serve(tmp_path, RAVELIN_TOKEN=TOKEN)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A browser that has kept nothing. It must meet no script error, and ask for nothing beyond loopback."""
    context = browser.new_context(viewport={"width": 1200, "height": 690})
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: line.type == "error" and errors.append(line.text))
    yield context.new_page()
    context.close()
    assert all("Failed to load resource" in str(error) for error in errors), errors
    assert all(request.startswith("http://127.0.0.1:") for request in requests)


def fragment(work, version=1):
    return f"#{version}." + base64.urlsafe_b64encode(zlib.compress(json.dumps(work).encode())).decode()


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def load(page, url, declarations, *steps):
    """Opens a link to these rules, and to steps that are each a kind, a text and perhaps a tool."""
    steps = [dict(zip(["kind", "text", "tool"], step, strict=False)) for step in steps]
    page.goto(url + fragment({"base": HEADER + declarations, "rules": HEADER + declarations, "steps": steps}))
    expect(rules(page)).to_have_value(HEADER + declarations)
    settle(page)


def rules(page):
    return page.get_by_label("Rules", exact=True)


def selection(box):
    return box.evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)")


class TestRules:
    def test_it_starts_from_the_standard_packs(self, page, url):
        assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
        expect(page.locator(".action")).to_have_text(["redact", "block"])
        expect(page.locator("#summary")).to_have_text("No faults; 2 tests passed")

    def test_every_example_is_sound_and_shows_its_point(self, page, url):
        verdicts = {
            "A tool's arguments": ["ask", "allow"],
            "A rate limit": ["allow", "warn", "block"],
            "A flow from one step to a later one": ["allow", "allow", "ask"],
            "A prompt injection in a result": ["warn"],
            "A question for a judge": ["allow"],
            "A rule beside the standard packs": ["redact", "block"],
        }
        page.goto(url)
        expect(page.locator("#open optgroup option")).to_have_count(len(verdicts))
        for title, actions in verdicts.items():
            page.locator("#open").select_option(label=title)
            settle(page)
            expect(page.locator(".action")).to_have_text(actions)
            expect(page.locator("#summary")).to_contain_text("No faults")

    def test_an_error_is_shown_where_it_is_and_no_verdict_is_left(self, page, url):
        load(page, url, KITE, ("outbound", "a kite"))
        rules(page).fill(HEADER + '# 🦅 é\nrule r on inbound { when txet contains "a"  warn low "A" }')
        expect(page.locator("#rules-editor mark.error")).to_have_text(["txet"])
        expect(page.locator(".aside")).to_contain_text("txet")
        expect(page.locator("#diagnostics .error small code")).to_have_text(["text"])
        expect(page.locator("main")).not_to_contain_text("`")
        expect(page.locator(".reason")).to_have_text("the rules have errors")
        expect(page.locator(".findings li")).to_have_count(0)

    def test_failed_examples_and_scenarios_and_all_of_lint_are_shown_at_their_lines(self, page, url):
        wrong = KITE.replace('hit "kite"', 'hit "hen"').replace('miss "owl"', 'miss "kites"')
        scenario = 'test "t" { {"kind": "outbound", "text": "kite"} => allow }\n'
        twins = KITE.replace("kite", "lark") + KITE.replace("kite", "lark").replace("rule lark", "rule twin")
        load(page, url, wrong + scenario + twins)
        expect(page.locator("#summary")).to_have_text("3 failed tests, 1 warning; 4 tests passed")
        expect(page.locator("#diagnostics .label")).to_have_text(["line 5", "line 6", "line 8", "line 15"])
        expect(page.locator("#diagnostics .warning")).to_contain_text("adds nothing")

    def test_an_edit_is_compared_with_the_start(self, page, url):
        load(page, url, KITE.replace('contains "kite"', "matches /kite|heron/"))
        rules(page).fill(HEADER + KITE.replace('contains "kite"', "matches /kite/"))
        expect(page.locator("#changes .badge")).to_have_text(["loosens"])
        expect(page.locator("#changes small")).to_have_text("Stops catching heron (redact → allow)")

    def test_help_opens_and_closes(self, page, url):
        load(page, url, KITE)
        page.get_by_role("button", name="Help").click()
        expect(page.get_by_role("dialog")).to_contain_text("import std")
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_be_hidden()


class TestEvents:
    def test_it_says_when_no_rule_judges_the_kind(self, page, url):
        load(page, url, KITE, ("command", "echo hi"), ("outbound", "an owl"))
        expect(page.locator(".action")).to_have_text(["not judged", "allow"])
        expect(page.locator(".reason").first).to_have_text("no loaded rule judges tool_call events")

    def test_spans_land_on_their_characters_and_markup_stays_text(self, page, url):
        rule = 'rule tag on inbound { when text contains "<i>🦅</i>"  redact low "<img src=x>" }'
        text = "é 漢字 👩‍👩‍👧\n<script>alert(1)</script> <i>🦅</i> end"
        load(
            page, url, rule, ("web", text), ("result", json.dumps({"a": [text]}, ensure_ascii=False), "fetch")
        )
        expect(page.locator(".step mark")).to_have_text(["<i>🦅</i>"] * 2)
        expect(page.locator(".findings").first).to_contain_text("<img src=x>")
        assert page.locator(".step .paint").first.text_content() == text + "\n"
        assert page.locator("main :is(img, i, script)").count() == 0

    def test_a_run_is_built_and_followed_step_by_step(self, page, url):
        limit = 'limit pay on tool_call { when tool == "pay"  sum args.n  over 1h  block above 10 }\n'
        load(page, url, limit + 'rule paid on tool_call { when tool == "pay"  mark paid for 1h }')
        page.get_by_role("button", name="Add a step").click()
        page.get_by_label("Kind of event").select_option("call")
        expect(page.locator(".reason")).to_have_text("give the tool's name")
        page.get_by_label("Tool", exact=True).fill("pay")
        page.get_by_label("Text", exact=True).fill("{n: 6}")
        expect(page.locator(".reason")).to_contain_text("as a JSON object")
        page.get_by_label("Text", exact=True).fill('{"n": 6}')
        page.get_by_role("button", name="Repeat").click()
        expect(page.locator(".action")).to_have_text(["allow", "block"])
        expect(page.locator(".remarks").first).to_contain_text("t.pay stands at 6 of 10")
        expect(page.locator(".remarks").first).to_contain_text("has the label paid")
        page.get_by_role("button", name="Remove").first.click()
        expect(page.locator(".action")).to_have_text(["allow"])

    def test_any_event_can_be_given_as_json(self, page, url):
        call = '{"kind": "model_call", "model": "m", "caller": "c", "input_tokens": 9}'
        load(
            page,
            url,
            'rule r on model_call { when tokens > 5  ask low "Long" }',
            ("json", call),
            ("json", "{}"),
        )
        expect(page.locator(".action")).to_have_text(["ask", "not judged"])
        expect(page.locator(".reason").last).to_contain_text("missing field kind")

    def test_a_call_shows_how_it_was_parsed(self, page, url):
        rule = 'rule r on tool_call { when any command (program == "echo")  block low "An echo" }'
        load(page, url, rule, ("command", "cat é; echo hi"))
        expect(page.locator(".step mark")).to_have_text(["echo hi"])
        page.get_by_text("How the call was parsed").click()
        expect(page.locator(".parts dt")).to_have_text(["command", "command", "path"])
        expect(page.locator(".parts dd").last).to_contain_text("/home/user/project/é")

    def test_it_says_when_a_judge_was_not_asked(self, page, url):
        rule = 'rule r on outbound { when text contains "kite" and judge "Is rude"  ask low "Rude" }'
        load(page, url, rule, ("outbound", "a kite"), ("outbound", "an owl"))
        expect(page.locator(".remarks")).to_have_text([re.compile("No judge was asked.*Is rude"), ""])

    def test_a_shadow_finding_says_what_it_would_do(self, page, url):
        load(page, url, KITE.replace("\n}", " shadow }"), ("outbound", "a kite"))
        expect(page.locator(".action")).to_have_text("allow")
        expect(page.locator(".findings .badge")).to_have_text("shadow")
        expect(page.locator(".findings")).to_contain_text("It would redact")


class TestLayout:
    def test_a_click_scrolls_to_its_place(self, page, url):
        unused = "# filler\n" * 200 + 'list idle = ["a"]'
        load(page, url, KITE + unused, ("outbound", "é kite\n" + "filler\n" * 200))
        for entry, editor, word in [
            (".findings", ".step", "kite"),
            ("#diagnostics", "#rules-editor", "idle"),
        ]:
            page.locator(f"{entry} button").scroll_into_view_if_needed()
            expect(page.locator(f"{editor} mark")).not_to_be_in_viewport()
            page.locator(f"{entry} button").click()
            expect(page.locator(f"{editor} mark")).to_be_in_viewport()
            assert selection(page.locator(f"{editor} textarea")) == word

    def test_a_box_grows_and_the_output_comes_before_the_findings(self, page, url):
        load(page, url, KITE, ("outbound", "a kite\n" * 30))
        assert page.locator(".step textarea").evaluate("e => e.scrollHeight == e.clientHeight")
        expect(page.locator(".handed-on")).to_contain_text("a [REDACTED]")
        assert page.locator(".handed-on").bounding_box()["y"] < page.locator(".findings").bounding_box()["y"]

    def test_a_phone_has_room_for_a_message(self, page, url):
        page.set_viewport_size({"width": 390, "height": 800})
        load(
            page,
            url,
            KITE.replace("rule kite", "rule a_very_long_name_for_a_rule_on_kites"),
            ("outbound", "kite"),
        )
        assert page.locator(".findings .message").bounding_box()["width"] >= 200
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    def test_marks_show_in_high_contrast(self, page, url):
        page.emulate_media(forced_colors="active")
        load(page, url, KITE, ("outbound", "a kite"))
        marked = page.locator(".step .editor").screenshot()
        page.locator(".step mark").evaluate("e => e.replaceWith(e.textContent)")
        assert page.locator(".step .editor").screenshot() != marked


class TestKeeping:
    def test_work_outlives_a_reload_a_new_tab_and_an_example(self, page, url):
        load(page, url, KITE, ("outbound", "a kite"))
        rules(page).fill(HEADER + KITE + "# mine")
        page.reload()
        expect(rules(page)).to_have_value(re.compile("# mine"))
        other = page.context.new_page()
        other.goto(url)
        expect(other.get_by_label("Text", exact=True)).to_have_value("a kite")
        rules(other).fill(HEADER + "# theirs")
        page.locator("#open").select_option(label="A rate limit")
        expect(rules(page)).to_have_value(re.compile("limit"))
        page.locator("#open").select_option(index=page.locator("#open option").count() - 1)
        expect(rules(page)).to_have_value(re.compile("# mine"))

    def test_a_link_carries_the_work_to_another_browser(self, page, url, browser):
        load(page, url, KITE, ("outbound", "é kite 🦅"))
        rules(page).fill(HEADER + KITE.replace("redact", "block"))
        page.get_by_role("button", name="Share").click()
        expect(page.locator("#notice")).to_contain_text("leave secrets out")
        other = browser.new_page()
        other.goto(page.get_by_label("Link").input_value())
        expect(other.get_by_label("Text", exact=True)).to_have_value("é kite 🦅")
        expect(other.locator("#changes .badge")).to_have_text(["tightens"])
        other.close()

    def test_a_bad_link_says_why_and_loses_nothing(self, page, url):
        load(page, url, KITE)
        work = {"base": "", "rules": "", "steps": []}
        for link, why in [
            (fragment(work)[:-8], "cut short"),
            (fragment(work, version=2), "later version"),
            (fragment({**work, "steps": [{"kind": "toString", "text": ""}]}), "damaged"),
            (fragment({**work, "rules": " " * (8 << 20)}), "more than 1 MiB"),
        ]:
            page.goto(url + link)
            expect(page.locator("#notice")).to_contain_text(why)
            expect(rules(page)).to_have_value(HEADER + KITE)


class TestTrouble:
    @pytest.mark.parametrize(
        ("trouble", "message"),
        [(lambda route: None, "did not answer"), (lambda route: route.abort(), "was not reached")],
        ids=["hung", "dropped"],
    )
    def test_a_lost_request_leaves_no_old_verdict_and_is_sent_again(self, page, url, trouble, message):
        load(page, url, KITE, ("outbound", "an owl"))
        page.route("**/playground", trouble, times=1)
        note = "() => document.title += progress.textContent"
        page.evaluate(f"new MutationObserver({note}).observe(progress, {{childList: true}})")
        page.get_by_label("Text", exact=True).fill("a kite")
        expect(page.locator(".action", has_text="allow")).to_be_hidden(timeout=5_000)
        expect(page.locator(".action")).to_have_text("redact")
        assert message in page.title()

    def test_a_wrong_token_is_told_from_none(self, page, url_with_token):
        load(page, url_with_token, KITE, ("outbound", "a kite"))
        expect(page.locator(".reason")).to_contain_text("needs its token")
        page.get_by_label("Token").fill("wrong")
        expect(page.locator(".reason")).to_contain_text("refused this token")
        page.get_by_label("Token").fill(TOKEN)
        expect(page.locator(".action")).to_have_text("redact")
        assert TOKEN not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
