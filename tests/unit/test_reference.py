"""The pages that `make docs` writes."""

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils.health import examine

from tools import reference

NEW_ROLE = r"""
argument_specs:
  main:
    short_description: Do something new
    description: See L(its page,docs/new.md).
    options:
      new_host: {description: "A URL, as in C(a|b).", required: true}
      new_when: {description: 'Such as V(rate(1 day\)).'}
      new_mode: {description: How., choices: [fast, safe]}
      new_version: {description: Which.}
      new_user: {description: By default you.}
"""
NEW_DEFAULTS = '{new_when: "", new_mode: safe, new_version: "2.40", new_user: "{{ ansible_user }}"}'
NEW_SECTION = r"""
## Role `new`

Do something new. See [its page](new.md).

| Variable | Default | Meaning |
|---|---|---|
| `new_host` | *required* | A URL, as in `a\|b`. |
| `new_when` |  | Such as `rate(1 day)`. |
| `new_mode` | `safe` | How. One of `fast`, `safe`. |
| `new_version` | `'2.40'` | Which. |
| `new_user` | *derived* | By default you. |
"""


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_page_is_not_stale(page):
    assert (reference.ROOT / page).read_text() == reference.PAGES[page](), "run: make docs"


def test_a_new_role_needs_nothing_but_its_spec_and_defaults(tmp_path):
    for name, text in (("meta/argument_specs.yml", NEW_ROLE), ("defaults/main.yml", NEW_DEFAULTS)):
        path = tmp_path / "roles/new" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert reference.variables_page(tmp_path).endswith(NEW_SECTION)


def test_the_audits_spec_states_the_modules_default():
    spec = yaml.safe_load((reference.ROOT / "playbooks/audit.meta.yml").read_text())["argument_specs"]["audit"]
    assert spec["options"]["audit_timeout"]["default"] == examine.OPTIONS["timeout"]["default"]
