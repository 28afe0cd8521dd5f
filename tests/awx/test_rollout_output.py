"""A rollout prints as it goes, for a day. Its nodes here are stand-ins."""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils.upgrade import outcome

from tests.standins.rollout_fleet import NEW, make_fleet


def test_the_progress_of_200_busy_nodes_fits_awx(tmp_path, monkeypatch):
    fleet = make_fleet([f"ip-10-0-{number}-100.ec2.internal" for number in range(200)], tmp_path, monkeypatch)
    for number, node in enumerate(fleet.values()):
        node.work = tuple(f"job {number}{each:04} of a-user-name (a long name for a training run)" for each in range(8))
    printed, before = [], [""]

    def after_pass(state):
        if state.passes:
            printed.append(outcome.news(outcome.progress(state), before[0]))
            before[0] = outcome.progress(state)
        for node in fleet.values():
            node.work = node.work[bool(node.closed_by) :]

    assert fleet.run(NEW, passes=1000, after_pass=after_pass) == "done"
    assert any("waits for job" in each for each in printed)
    print(len(printed), sum(map(len, printed)))
    assert sum(map(len, printed)) < 2**20 / 4
