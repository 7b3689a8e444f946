"""The plugin's own tests, which put it between a stand-in for the host and the real binary."""

from support import PROJECT, RAVELIN, tool


def test_the_plugin_passes_its_tests(empty):
    files = sorted((PROJECT / "integrations/openclaw/test").glob("*.test.ts"))
    assert files
    done = empty.run(tool("node"), "--test", "--test-timeout=300000", *files, env={"RAVELIN": str(RAVELIN)})
    assert done.returncode == 0, done.stdout
