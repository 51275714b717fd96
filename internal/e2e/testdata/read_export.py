"""Reads an export back with Python's own modules: read_export.py FORMAT DIR OUT.

It writes OUT/rows.jsonl with a line for each event, and for RSMF each file's manifest.
"""

import csv
import email
import email.policy
import html
import io
import json
import pathlib
import re
import sys
import zipfile

form, folder, out = sys.argv[1], pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3])


def from_csv():
    for path in folder.glob("*/events.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file, strict=True):
                assert not any(cell.startswith(("=", "+", "-", "@", "\t", "\r")) for cell in row.values()), row
                text = row["text"].removeprefix("'")
                if row["overflow"]:
                    text = (path.parent / row["overflow"]).read_bytes().decode()
                yield row["channel_id"], int(row["seq"]), row["type"] == "message", text


def from_rsmf():
    for number, path in enumerate(folder.glob("*/*.rsmf")):
        message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        (attachment,) = message.iter_attachments()
        assert not message.defects and attachment.get_filename() == "rsmf.zip" and message.get_body().get_content(), path
        archive = zipfile.ZipFile(io.BytesIO(attachment.get_content()))
        (out / f"{number}.json").write_bytes(archive.read("rsmf_manifest.json"))
        manifest = json.loads(archive.read("rsmf_manifest.json"))
        events, people = manifest["events"], {p["id"] for p in manifest["participants"]}
        ids = {e["id"] for e in events}
        assert message["X-RSMF-Version"] == "2.0.0" and int(message["X-RSMF-EventCount"]) == len(events) == len(ids) <= 10000, path
        assert people.issuperset(manifest["conversations"][0]["participants"]), path
        for event in events:
            named = [e["participant"] for e in [event, *event.get("edits", [])] if "participant" in e]
            named += [p for reaction in event.get("reactions", []) for p in reaction["participants"]]
            assert people.issuperset(named) and event.get("parent", event["id"]) in ids, event
            assert all(len(archive.read(a["id"])) == a["size"] for a in event.get("attachments", [])), event
            custom = {p["name"]: p["value"] for p in event.get("custom", [])}
            first = event["edits"][0]["previous"] if "edits" in event else event.get("body", "")
            for seq in custom.get("seqs", "").split():
                yield event["conversation"], int(seq), event["type"] == "message" and seq == event["id"], first


def from_html():
    for path in folder.glob("*/[0-9]*.html"):
        page = path.read_bytes().decode()
        assert "<script" not in page and "<img src=x" not in page, path
        channel = re.search(r"Channel (\S+) \(", page)[1]
        for row in page.split('<tr id="e')[1:]:
            text = row.partition('<div class="text">')[2].partition("<")[0]
            yield channel, int(row.partition('"')[0]), ' data-type="message" ' in row, html.unescape(text)


with (out / "rows.jsonl").open("w") as rows:
    for channel, seq, is_message, text in {"csv": from_csv, "rsmf": from_rsmf, "html": from_html}[form]():
        print(json.dumps({"channel_id": channel, "seq": seq, "type": "message" if is_message else "other", "text": text}), file=rows)
