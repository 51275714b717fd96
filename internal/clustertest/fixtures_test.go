//go:build cluster

package clustertest

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/internal/fixture"
)

func TestFixturesOfEarlierReleasesOpenWhole(t *testing.T) {
	sets := must(fixture.Sets("../fixture"))(t)
	if len(sets) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, set := range sets {
		t.Run(filepath.Base(set), func(t *testing.T) {
			binary, folder := must(suite.binary())(t), filepath.Join(set, fixture.Cluster)
			region := fixture.Region{Cassandra: suite.Cassandra(t).Addresses(), S3: suite.S3(t), Name: "fixture" + strings.ToLower(rand.Text())}
			check(t, region.Load(bounded(t), folder))
			refusesNewerKeyspace(t, binary, region)

			nodes, err := region.Start(bounded(t), binary, t.TempDir())
			defer func() { check(t, nodes.Kill()) }()
			check(t, err)
			check(t, fixture.Check(bounded(t), nodes.URL, filepath.Join(folder, fixture.Answers)))
			check(t, fixture.CarryOn(bounded(t), nodes.URL))
		})
	}
}

// refusesNewerKeyspace raises each version that stops a start, and puts it back.
func refusesNewerKeyspace(t *testing.T, binary string, region fixture.Region) {
	dump := func() string { return must(fixture.DumpKeyspace(bounded(t), region.Cassandra, region.Name))(t) }
	execute := func(statement string) {
		check(t, fixture.Execute(bounded(t), region.Cassandra, region.Name, statement))
	}
	for group, raise := range map[string]string{
		"schema":     "39",   // a further digit
		"deployment": "0863", // field 1 again, and the last value wins
	} {
		row := regexp.MustCompile(fmt.Sprintf(`(INSERT INTO registry JSON '\{"partition": "0x\w*%x\w*".*"value": "0x\w+)("\}';)`, group)).FindStringSubmatch(dump())
		if row == nil {
			t.Fatalf("the dump has no record of its %s", group)
		}
		execute(row[1] + raise + row[2])
		before := dump()
		nodes, err := region.Start(bounded(t), binary, t.TempDir())
		if check(t, nodes.Kill()); !strings.Contains(fmt.Sprint(err), "newer version") {
			t.Errorf("with a newer %s, a core's start gave %v", group, err)
		}
		if dump() != before {
			t.Errorf("with a newer %s, the keyspace was changed", group)
		}
		execute(row[0])
	}
}
