//go:build cluster

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// exportTally is what DuckDB makes of one channel's events.
type exportTally struct {
	Channel  string `json:"channel_id"`
	Events   int64  `json:"events"`
	Seqs     int64  `json:"seqs"`
	Messages int    `json:"messages"`
	Texts    string `json:"texts"`
}

func tallyExport(t *testing.T, dir, from string) []exportTally {
	return servicestest.DuckDB[exportTally](t, dir, `SELECT channel_id, count(*) AS events, count(DISTINCT seq) AS seqs, count(*) FILTER (post) AS messages,
		md5(string_agg(seq || ' ' || coalesce(text, ''), '' ORDER BY seq) FILTER (post)) AS texts
		FROM (SELECT *, type IN ('message', 'reply') AS post FROM `+from+`) GROUP BY ALL ORDER BY ALL`)
}

// Relativity's schema is expected in the folder rsmf, beside the chat log.
func TestRealLogExportsAgreeWithDuckDB(t *testing.T) {
	corpus := must(slacktest.ReadCorpus(os.Getenv("CHAT_LOG")))(t)
	schema := must(jsonschema.NewCompiler().Compile(filepath.Join(filepath.Dir(os.Getenv("CHAT_LOG")), "rsmf", "rsmf_schema_2_0_0.json")))(t)
	objects, watch := t.TempDir(), new(exportWatch)
	s := newServer(t, func(s *server) deployment {
		s.roleIn("local").objects = must(objectstore.OpenFolder(objects))(t)
		s.configure = func(_ string, config *core.Config) { watch.wrap(s, config) }
		return embed(s)
	})
	var archive bytes.Buffer
	check(t, corpus.WriteExport(&archive, 1))
	s.importSlack(archive.Bytes(), dunlin.ImportOptions{})
	s.writeExportable("everything")
	must(s.exporter().CreateHold(bounded(t), protocol.HoldRequest{Matter: "m", Scope: protocol.Scope{Channels: []string{"everything"}}}))(t)
	s.stepClock(pastColdAfter)
	s.tierNow()
	want := tallyExport(t, objects, `read_parquet('history/v1/*/*/*.parquet')`)
	if len(want) != len(corpus)+1 || want[0].Messages != len(corpus[0].Messages) || want[len(corpus)].Events != exportedEvents {
		t.Fatalf("the cold files have %+v", want)
	}

	const columns = `, format = 'newline_delimited', columns = {channel_id: 'text', seq: 'bigint', type: 'text', text: 'text'})`
	for _, format := range protocol.ExportFormats() {
		dir, scratch := t.TempDir(), t.TempDir()
		check(t, os.CopyFS(dir, s.exporter().export(protocol.ExportRequest{Format: format, TimeZone: "America/New_York"})))
		from := map[protocol.ExportFormat]string{"jsonl": `read_json('*/events.jsonl'` + columns, "parquet": `read_parquet('*/events.parquet')`}[format]
		if from == "" {
			python := exec.CommandContext(t.Context(), "python3", "testdata/read_export.py", string(format), dir, scratch)
			python.Stderr = t.Output()
			check(t, python.Run())
			dir, from = scratch, `read_json('rows.jsonl'`+columns
		}
		if got := tallyExport(t, dir, from); !slices.Equal(got, want) {
			t.Errorf("%s gives\n%+v\nand the cold files\n%+v", format, got, want)
		}
		manifests := must(filepath.Glob(filepath.Join(scratch, "*.json")))(t)
		if (len(manifests) > len(corpus)) != (format == protocol.FormatRSMF) {
			t.Errorf("%s has %d manifests of RSMF", format, len(manifests))
		}
		for i, name := range manifests {
			// The log's own files are all alike, and validating takes long.
			if content := must(os.ReadFile(name))(t); i%10 == 0 || bytes.Contains(content, []byte(`"eventcollectionid":"everything"`)) {
				check(t, schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(content)))(t)))
			}
		}
	}

	fetched := func(scope protocol.Scope) int64 {
		s.restart()
		watch.coldBytes.Store(0)
		s.exporter().export(protocol.ExportRequest{Scope: scope})
		return watch.coldBytes.Load()
	}
	all, one := fetched(protocol.Scope{All: true}), fetched(protocol.Scope{Channels: []string{want[7].Channel}})
	custodian := fetched(protocol.Scope{Users: []string{"carol"}})
	if t.Logf("cold bytes: %d for all, %d for a channel, %d for a custodian", all, one, custodian); min(one, custodian) == 0 || max(one, custodian) > all/20 {
		t.Error("a narrow export read too much")
	}
}
