import re
from pathlib import Path

import pytest


@pytest.mark.slow
def test_trls_trainers_take_an_unedited_export(user, monkeypatch):
    import trl

    rows = ["tweet_id,author_id,inbound,text,in_response_to_tweet_id,sentiment"]
    for n, (thing, good, bad) in enumerate(
        [("lamp", "A new one ships today", "Not our problem"), ("bill", "We have refunded it", "Read the terms")]
    ):
        rows += [
            f"{n}1,c{n},true,My {thing} is wrong,,negative",
            f"{n}2,shop,false,{good},{n}1,",
            f"{n}3,c{n},true,Yes,{n}2,positive",
        ]
        rows += [f"{n}4,shop,false,{bad},{n}1,", f"{n}5,c{n},true,No,{n}4,negative"]
    user.run(
        "run",
        user.write("a.csv", "\n".join(rows).replace("wrong,,negative", "wrong,,neutral")),
        sentiment__vote="given",
    )
    monkeypatch.chdir(user.folder)
    for folder, kind in (("data", "conversations"), ("prefs", "preferences")):
        user.run("export", folder, export__kind=kind, export__test_share=0, export__validation_share=0)

    steps = []

    def on_the_cpu(name):
        trainer, config = getattr(trl, f"{name}Trainer"), getattr(trl, f"{name}Config")

        def build(model, **data):
            arguments = config(
                max_steps=2, per_device_train_batch_size=2, use_cpu=True, bf16=False, save_strategy="no", report_to=[]
            )
            steps.append(built := trainer(model, args=arguments, **data))
            return built

        monkeypatch.setattr(trl, f"{name}Trainer", build)

    for name in ("SFT", "KTO", "DPO"):
        on_the_cpu(name)
    exec(re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.DOTALL)[0])
    assert [trainer.state.global_step for trainer in steps] == [2, 2, 2]
