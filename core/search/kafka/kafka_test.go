package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a region, with an index that records what it is given.
type fixture struct {
	*testing.T
	config Config
	client *kgo.Client
	admin  *kadm.Client

	down              atomic.Bool
	refused, rebuilds atomic.Int64

	mu sync.Mutex
	// seqs holds what was indexed of each channel, in order.
	seqs map[string][]uint64
}

func fake(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func newFixture(t *testing.T, brokers ...string) *fixture {
	registry, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { check(t, registry.Close()) })
	f := &fixture{T: t, seqs: map[string][]uint64{}}
	f.config = Config{
		Brokers: brokers, Topic: rand.Text(), Group: rand.Text(), Region: "east", Partitions: 3, Retention: 2 * time.Hour,
		Index: f, Rebuild: func(context.Context) error { f.rebuilds.Add(1); return nil },
		Registry: registry, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	f.client, err = kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, err)
	t.Cleanup(f.client.Close)
	f.admin = kadm.NewClient(f.client)
	return f
}

func (f *fixture) Publish(_ context.Context, changes []search.Change) error {
	if f.down.Load() {
		f.refused.Add(1)
		return errors.New("the index is down")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, change := range changes {
		f.seqs[change.Event.ChannelID] = append(f.seqs[change.Event.ChannelID], change.Event.Seq)
	}
	return nil
}

// start starts a core's queue, which may be closed early.
func (f *fixture) start() *Queue {
	q, err := Start(f.config)
	check(f.T, err)
	f.Cleanup(func() { check(f.T, q.Close()) })
	return q
}

func said(channel string, seqs ...uint64) (changes []search.Change) {
	for _, seq := range seqs {
		message := protocol.Message{ChannelID: channel, Seq: seq, TS: protocol.TS(1798873457000000 + seq), UserID: "alice", Text: "hello"}
		changes = append(changes, search.Change{Workspace: "acme", Kind: protocol.KindPublic, Event: protocol.Event{Type: protocol.TypeMessage, Message: message}})
	}
	return changes
}

func (f *fixture) publish(q *Queue, channel string, seqs ...uint64) {
	f.Helper()
	f.await("the changes to be published", func() bool { return q.Publish(f.Context(), said(channel, seqs...)) == nil })
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	if process.Poll(ctx, func() (bool, error) { return done(), nil }) != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.Fatalf("gave up waiting for %s; the index has %v", what, f.seqs)
	}
}

// awaitIndexed allows for repeats, as the index does.
func (f *fixture) awaitIndexed(channel string, want ...uint64) {
	f.Helper()
	f.await(fmt.Sprint(want, " in ", channel), func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		var firsts []uint64
		for _, seq := range f.seqs[channel] {
			if !slices.Contains(firsts, seq) {
				firsts = append(firsts, seq)
			}
		}
		return slices.Equal(firsts, want)
	})
}

func (f *fixture) wantRebuilds(want int64) {
	f.Helper()
	if got := f.rebuilds.Load(); got != want {
		f.Errorf("the index was rebuilt %d times, want %d", got, want)
	}
}

// committed returns the sum of the group's offsets.
func (f *fixture) committed() (sum int64) {
	offsets, err := f.admin.FetchOffsets(f.Context(), f.config.Group)
	check(f.T, err)
	offsets.Each(func(offset kadm.OffsetResponse) { sum += max(offset.At, 0) })
	return sum
}

// strand leaves a channel's changes in the topic, with no core running.
func (f *fixture) strand(q *Queue, channel string, seqs ...uint64) {
	f.Helper()
	f.down.Store(true)
	refused := f.refused.Load()
	f.publish(q, channel, seqs...)
	f.await("the index to refuse twice", func() bool { return f.refused.Load() >= refused+2 })
	check(f.T, q.Close())
	f.down.Store(false)
}

func TestOnAFake(t *testing.T) {
	t.Parallel()
	for name, test := range scenarios() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, fake(t).ListenAddrs()...))
		})
	}
}

// scenarios also run on a real broker.
func scenarios() map[string]func(*fixture) {
	return map[string]func(*fixture){
		"records are as documented":                 testFormat,
		"offsets wait for the index":                testCommits,
		"retention that passes the group is mended": testRetention,
		"a replaced topic is mended":                testReplacedTopic,
	}
}

func testFormat(f *fixture) {
	f.publish(f.start(), "general", 7)
	reader, err := kgo.NewClient(kgo.SeedBrokers(f.config.Brokers...), kgo.ConsumeTopics(f.config.Topic))
	check(f.T, err)
	defer reader.Close()
	fetches := reader.PollFetches(f.Context())
	check(f.T, fetches.Err())
	const want = `acme/general {"version":1,"region":"east","workspace":"acme","channel_kind":"public",` +
		`"event":{"type":"message","channel_id":"general","seq":7,"ts":"1798873457.000007","user_id":"alice","text":"hello"}}`
	if record := fetches.Records()[0]; string(record.Key)+" "+string(record.Value) != want {
		f.Errorf("the record is %s %s, want %s", record.Key, record.Value, want)
	}
	configs, err := f.admin.DescribeTopicConfigs(f.Context(), f.config.Topic)
	check(f.T, err)
	for key, want := range map[string]string{"retention.ms": "7200000", "segment.ms": "3600000", "cleanup.policy": "delete"} {
		if !slices.ContainsFunc(configs[0].Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == want }) {
			f.Errorf("the topic's %s is not %s", key, want)
		}
	}
}

func testCommits(f *fixture) {
	first := f.start()
	f.publish(first, "a", 1, 2)
	f.awaitIndexed("a", 1, 2)
	f.strand(first, "a", 3, 4)
	if committed := f.committed(); committed != 2 {
		f.Errorf("the group has committed %d records, and the index has 2", committed)
	}
	second, third := f.start(), f.start()
	channels := []string{"b", "c", "d", "e", "f", "g"}
	for _, channel := range channels {
		f.publish(second, channel, 1, 2)
		f.publish(third, channel, 3)
	}
	f.awaitIndexed("a", 1, 2, 3, 4)
	for _, channel := range channels {
		f.awaitIndexed(channel, 1, 2, 3)
	}
	f.wantRebuilds(0)
}

func testRetention(f *fixture) {
	expire := func() {
		ends, err := f.admin.ListEndOffsets(f.Context(), f.config.Topic)
		check(f.T, err)
		deleted, err := f.admin.DeleteRecords(f.Context(), ends.Offsets())
		check(f.T, cmp.Or(err, deleted.Error()))
	}
	// First while no core runs. Nothing follows that could reveal the gap.
	f.strand(f.start(), "a", 1, 2)
	expire()
	q := f.start()
	f.await("a rebuild", func() bool { return f.rebuilds.Load() == 1 })
	f.await("the rebuild to be recorded", func() bool {
		stored, err := f.config.Registry.Get(f.Context(), store.RecordName{Group: "kafka"})
		return err == nil && strings.Contains(string(stored), "rebuilt")
	})
	check(f.T, q.Close())
	q = f.start()
	f.publish(q, "a", 3)
	f.awaitIndexed("a", 3)
	f.wantRebuilds(1)

	// Then under a consumer that waits for the index. It holds one batch and one fetch.
	f.down.Store(true)
	refused := f.refused.Load()
	f.publish(q, "a", 4)
	f.await("the index to refuse", func() bool { return f.refused.Load() > refused })
	for range 4 {
		large := said("a", 5, 5, 5)
		for i := range large {
			large[i].Event.Text = noise(maxFetchBytes / 4)
		}
		check(f.T, q.Publish(f.Context(), large))
	}
	expire()
	f.down.Store(false)
	f.await("another rebuild", func() bool { return f.rebuilds.Load() == 2 })
	f.publish(q, "b", 1)
	f.awaitIndexed("b", 1)
	f.wantRebuilds(2)
}

// noise returns text that does not compress.
func noise(bytes int) string {
	random := make([]byte, bytes*3/4)
	rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

func testReplacedTopic(f *fixture) {
	f.strand(f.start(), "a", 1)
	_, err := f.admin.DeleteTopic(f.Context(), f.config.Topic)
	check(f.T, err)
	f.publish(f.start(), "a", 2)
	f.awaitIndexed("a", 2)
	// Its producer and its consumer may both have noticed.
	if got := f.rebuilds.Load(); got < 1 || got > 2 {
		f.Errorf("the index was rebuilt %d times", got)
	}
}

func TestKafkaNeedNotBeUp(t *testing.T) {
	t.Parallel()
	ports, err := process.FreePorts(1, process.Loopback)
	check(t, err)
	f, dir := newFixture(t, process.Address(process.Loopback, ports[0])), t.TempDir()
	q := f.start()
	for _, seq := range []uint64{1, 2} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if err := q.Publish(ctx, said("a", seq)); err == nil || !strings.Contains(err.Error(), "Kafka topic "+f.config.Topic) {
			t.Errorf("with no broker, Publish gave %v", err)
		}
		cancel()
		broker := fake(t, kfake.Ports(ports...), kfake.DataDir(dir))
		f.publish(q, "a", seq)
		f.awaitIndexed("a", []uint64{1, 2}[:seq]...)
		broker.Close()
	}
	f.wantRebuilds(0)
}

func TestOnlyTheRegionsOwnRecordsAreIndexed(t *testing.T) {
	const event = `"workspace":"acme","event":{"type":"message","channel_id":"a","seq":1}`
	q := &Queue{config: Config{Region: "east", Logger: slog.New(slog.DiscardHandler)}, warned: map[string]time.Time{}}
	var records []*kgo.Record
	for _, value := range []string{"", "hello", `{"version":1}`, `{` + event + `}`, `{"version":1,"region":"west",` + event + `}`, `{"version":1,"region":"east","added":1,` + event + `}`} {
		records = append(records, kgo.StringRecord(value))
	}
	if changes, err := q.changesIn(records); len(changes) != 1 || err != nil {
		t.Errorf("got %+v, %v; want the last record", changes, err)
	}
	if _, err := q.changesIn(append(records, kgo.StringRecord(`{"event":[],"version":2}`))); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("a newer record gave %v", err)
	}
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	file := storetest.LoopbackIdentity(t)
	identity, err := tls.LoadX509KeyPair(file, file)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(identity.Leaf)
	for _, mechanism := range []Mechanism{Plain, ScramSHA256, ScramSHA512} {
		t.Run(string(mechanism), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, fake(t,
				kfake.TLS(&tls.Config{Certificates: []tls.Certificate{identity}}),
				kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(string(mechanism)), "core", "secret"),
			).ListenAddrs()...)
			f.config.TLS, f.config.Mechanism, f.config.User, f.config.Password = &tls.Config{RootCAs: roots}, mechanism, "core", "secret"
			check(t, f.start().Publish(t.Context(), said("a", 1)))
			f.awaitIndexed("a", 1)
		})
	}
}

func TestPublishEndsWithItsContextThoughTheBrokerHangs(t *testing.T) {
	t.Parallel()
	broker := fake(t)
	f := newFixture(t, broker.ListenAddrs()...)
	q := f.start()
	f.publish(q, "a", 1)
	ctx, cancel := context.WithCancel(t.Context())
	wake := make(chan struct{})
	broker.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.DropControl()
		cancel()
		broker.SleepControl(func() { <-wake })
		return nil, nil, false
	})
	began := time.Now()
	// The client's own timeouts are longer than this.
	if err := q.Publish(ctx, said("a", 2)); err == nil || time.Since(began) > callTimeout/2 {
		t.Errorf("got %v after %v", err, time.Since(began))
	}
	close(wake)
	f.publish(q, "a", 2, 3)
	f.awaitIndexed("a", 1, 2, 3)
}
