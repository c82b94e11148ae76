"""Fail each S3 request of a save, a filter and a sharded run in turn, in several ways."""

import argparse
import os
import tempfile
from collections import Counter

import pandas as pd

import recrush
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.s3_faults import SCENARIOS, FaultSweep, Outcome, run_on_server, write_inputs
from tests.support.s3_server import Fault, S3Server

# Each fault, and whether all later requests fail too.
FAULTS = {
    "403": (Fault(403), False),
    "503": (Fault(503), False),
    "503, retried": (Fault(503), False),
    "500 after taking effect": (Fault(500, takes_effect=True), False),
    "connection lost in mid-response": (Fault(None, takes_effect=True), False),
    "outage": (Fault(503), True),
}


def classify_outcome(sweep: FaultSweep, outcome: Outcome, *, is_permanent: bool) -> str:
    if sweep.is_complete(outcome):
        return "exit 0, complete"
    if sweep.is_intact(outcome):
        return "exit 1, intact"
    # A rollback needs the server too.
    is_reported = is_permanent and outcome.status == 1 and "Could not restore" in outcome.stderr
    if is_reported and sweep.is_complete(run_on_server(sweep.server, sweep.command)):
        return "exit 1, repaired by a rerun"
    return "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="ignored")
    parser.parse_args()
    sieve = recrush.Sieve().fit(
        generate_requests("bank", 40), unlabeled=generate_corpus(30, 170)[0]
    )
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    rows = {}
    for scenario_name, scenario in SCENARIOS.items():
        with tempfile.TemporaryDirectory() as directory, S3Server() as server:
            os.chdir(directory)
            os.environ.update(server.get_environment())
            write_inputs(server, sieve)
            sweep = FaultSweep(server, scenario)
            for fault_name, (fault, is_permanent) in FAULTS.items():
                os.environ["AWS_MAX_ATTEMPTS"] = "2" if "retried" in fault_name else "1"
                counts = rows[scenario_name, fault_name] = Counter(wrong=0)
                for request_name in sweep.request_names:
                    outcome = sweep.run_with_fault(request_name, fault, is_permanent=is_permanent)
                    result = classify_outcome(sweep, outcome, is_permanent=is_permanent)
                    counts[result] += 1
                    if result == "wrong":
                        print(scenario_name, fault_name, request_name, outcome.stderr[-300:])
    print(pd.DataFrame(rows).T.fillna(0).astype(int).to_string())


if __name__ == "__main__":
    main()
