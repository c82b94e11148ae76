from pathlib import Path

import recrush
from recrush import Sieve
from tests.support.tables import generate_orders


def test_model_card_escapes_names_and_is_replaced_unless_edited(fitted_sieve, working_directory):
    card_path = Path("model/README.md")
    table, _ = generate_orders(100)
    Sieve().fit(unlabeled=table.rename(columns={"amount": "a\n```\n<script>"})).save("model")
    assert card_path.read_text().startswith("---\nlibrary_name: recrush\n")
    assert "\n    <script>" in card_path.read_text()

    fitted_sieve.save("model")
    assert "120 positives" in card_path.read_text()

    edited_card = card_path.read_text().replace("## Limits", "## Edited")
    card_path.write_text(edited_card)
    fitted_sieve.save("model")
    assert card_path.read_text() == edited_card


def test_notice_is_a_warning_only_where_info_messages_are_hidden_by_default(run_cli, caplog):
    generate_orders(60)[0].to_csv("orders.csv", index=False)
    command = ["fit", "-p", "orders.csv", "-o", "model"]

    assert "\nThe saved model contains" in run_cli(*command).err
    assert run_cli(*command, "--quiet").err == ""
    caplog.clear()
    recrush.load("model").save("copy")
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_sieve_of_texts_has_no_notice(fitted_sieve, tmp_path, caplog):
    fitted_sieve.save(tmp_path)

    assert caplog.records == []
    assert "The saved model contains" not in (tmp_path / "README.md").read_text()
