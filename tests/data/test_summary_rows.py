from pathlib import Path

from tests.support.tables import generate_orders

ENERGY_INDEX = 7  # the first column after those of the input


def rank_anomalies(run_cli, *arguments):
    return [line.split(",") for line in run_cli("anomalies", *arguments).out.splitlines()]


def test_units_and_total_rows_are_empty_and_change_no_other_row(run_cli):
    orders, _ = generate_orders(1000)
    header, *lines = orders[:200].to_csv(index=False).splitlines()
    units_line = ",,EUR,kg,,,"
    total_line = "Total,,91234.5,3600,,,"
    Path("records.csv").write_text("\n".join([header, *lines]))
    Path("sheet.csv").write_text("\n".join([header, units_line, *lines, total_line]))

    expected = rank_anomalies(run_cli, "records.csv")
    actual = rank_anomalies(run_cli, "sheet.csv")

    assert [row[ENERGY_INDEX] for row in actual[-2:]] == ["2000.0", "2000.0"]
    assert [row[: ENERGY_INDEX + 1] for row in actual[:-2]] == [
        row[: ENERGY_INDEX + 1] for row in expected
    ]
    fourth_energy = expected[4][ENERGY_INDEX]
    assert rank_anomalies(run_cli, "sheet.csv", "--top", 3) == actual[:4]
    assert rank_anomalies(run_cli, "sheet.csv", "--threshold", fourth_energy) == actual[:4]
