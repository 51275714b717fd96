package cassandrastore

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// projectionRequestsPerNode is half of a node's default 32 writing threads, which
	// leaves the rest to journal commits.
	projectionRequestsPerNode = 16
	// projectionWorkers bounds one projection, so that a large one cannot crowd out the others.
	projectionWorkers = 16
)

// Project implements [store.Projections]. Each row is written as it stood at the
// checkpoint's time, with that time as its timestamp, so the latest state wins
// however commits are grouped and whoever writes last.
func (s *Store) Project(ctx context.Context, shard int, p *store.Projection) error {
	if p.Checkpoint.Time <= 0 {
		return fmt.Errorf("project: commit %d has no time", p.Checkpoint.Position)
	}
	var plan plan
	for id, rows := range p.Channels {
		plan.addChannel(id, rows)
	}
	plan.addRows(p.Rows)
	var err error
	for _, step := range [][]*mutation{plan.contents, append(plan.heads, plan.deletions...)} {
		if err == nil {
			err = s.writeAll(ctx, step, p.Checkpoint.Time)
		}
	}
	if err == nil {
		err = s.db.raise(ctx, shard, rowCheckpoint, p.Checkpoint.Position, store.Encode(p.Checkpoint))
	}
	if err != nil {
		return fmt.Errorf("project: %w", err)
	}
	return nil
}

func (s *Store) writeAll(ctx context.Context, mutations []*mutation, timestamp int64) error {
	workers, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(len(mutations), projectionWorkers) {
		workers.Go(func() error {
			for n := taken.Add(1); n <= int64(len(mutations)); n = taken.Add(1) {
				if err := s.projecting.Acquire(ctx, 1); err != nil {
					return err
				}
				err := s.db.write(ctx, mutations[n-1], timestamp)
				s.projecting.Release(1)
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

// plan is a projection as requests. A channel that only had messages costs three:
// its events, its keys, and its head with its senders' cursors.
type plan struct {
	// contents are all stored before any of the others is sent.
	contents, heads, deletions []*mutation
}

// partitionWriter adds one partition's rows to a plan's contents.
type partitionWriter struct {
	plan      *plan
	table     table
	partition key
	current   *mutation
}

func (p *plan) writer(t table, partition key) *partitionWriter {
	return &partitionWriter{plan: p, table: t, partition: partition}
}

// room returns a mutation that can take another row.
func (w *partitionWriter) room() *mutation {
	if w.current == nil || w.current.isFull() {
		w.current = &mutation{table: w.table, partition: w.partition}
		w.plan.contents = append(w.plan.contents, w.current)
	}
	return w.current
}

func (p *plan) addChannel(id store.ChannelID, rows *store.ChannelRows) {
	channel := p.writer(tableState, channelPartition(id))
	head := &mutation{table: tableState, partition: channel.partition}
	for part, record := range rows.Parts() {
		head.put(key{byte(part)}, store.Encode(record))
	}
	p.heads = append(p.heads, head)

	// A mutation that failed may be on one replica, where one read meets it and the
	// next does not. So only cursors, which Seats reads with the head, travel with it.
	var joined, left [][]byte
	for user, member := range rows.Members {
		switch name := memberName(user); {
		case member.Removed:
			channel.room().mark(name)
			left = append(left, userPartition(id.Workspace, user))
		case rows.Joined(member):
			channel.room().put(name, store.Encode(member))
			joined = append(joined, userPartition(id.Workspace, user))
		case head.isFull():
			channel.room().put(name, store.Encode(member))
		default:
			head.put(name, store.Encode(member))
		}
	}
	p.addToEach(joined, (*mutation).mark, key(id.ID))
	p.addToEach(left, (*mutation).delete, key(id.ID))
	p.addEvents(id, rows.Events, channel)
	erasing := make(map[uint64]*partitionWriter)
	for _, event := range rows.Erased {
		if erasing[event.Bucket] == nil {
			erasing[event.Bucket] = p.writer(tableEvents, bucketPartition(id, event.Bucket))
		}
		erasing[event.Bucket].room().put(eventName(event.Lane(), event.Seq), store.Encode(event))
	}
	p.addDestructions(id, rows.Destroyed)
	p.addKeys(id, rows.Keys)
}

// addToEach makes one change to many partitions of the state table, in few requests.
func (p *plan) addToEach(partitions [][]byte, change func(*mutation, key), name key) {
	for some := range slices.Chunk(partitions, mutationPartitions) {
		m := &mutation{table: tableState, partition: some[0], alike: some}
		change(m, name)
		p.contents = append(p.contents, m)
	}
}

func (p *plan) addDestructions(id store.ChannelID, destroyed []*store.Destruction) {
	var deleting plan
	var bucket *partitionWriter
	for i, d := range destroyed {
		if i == 0 || d.Bucket != destroyed[i-1].Bucket {
			bucket = deleting.writer(tableEvents, bucketPartition(id, d.Bucket))
		}
		m := bucket.room()
		for _, lane := range [...]store.Lane{store.LaneMessages, store.LaneOthers} {
			m.deleteRange(eventName(lane, d.After).next(), eventName(lane, d.Through).next())
		}
		if d.WaypointsThrough != 0 {
			waypoints := deleting.writer(tableState, rowsPartition(id.Waypoints(d.Bucket)))
			waypoints.room().deleteRange(key{0}, key{}.number(uint64(d.WaypointsThrough)).next())
		}
	}
	p.deletions = append(p.deletions, deleting.contents...)
}

func (p *plan) addEvents(id store.ChannelID, events []*store.Event, channel *partitionWriter) {
	var bucket *partitionWriter
	for i, event := range events {
		if i == 0 || event.Bucket != events[i-1].Bucket {
			bucket = p.writer(tableEvents, bucketPartition(id, event.Bucket))
		}
		bucket.room().put(eventName(event.Lane(), event.Seq), store.Encode(event))
		if event.OpensBucket() {
			opened := store.Encode(&store.Bucket{FirstSeq: event.Seq, FirstTs: event.Ts})
			channel.room().put(key{rowBucket}.number(event.Seq), opened)
			channel.room().put(key{rowBucketTime}.number(uint64(event.Ts)), opened)
		}
	}
}

func (p *plan) addRows(rows map[store.RowKey]*store.Row) {
	writers := make(map[store.Partition]*partitionWriter)
	for name, row := range rows {
		if writers[name.Partition] == nil {
			writers[name.Partition] = p.writer(tableState, rowsPartition(name.Partition))
		}
		switch m := writers[name.Partition].room(); {
		case row.DropsPartition():
			m.deleteRange(key{0}, key(afterAllNames))
		case row.Erased:
			m.delete(row.Name)
		case len(row.Value) == 0:
			m.mark(row.Name)
		default:
			m.put(row.Name, row.Value)
		}
	}
}

func (p *plan) addKeys(id store.ChannelID, keys []store.KeyRow) {
	var day *partitionWriter
	for i, k := range keys {
		if i == 0 || k.Day != keys[i-1].Day {
			day = p.writer(tableKeys, keysPartition(id, k.Day))
		}
		day.room().mark(key(k.Digest[:]).with(store.Encode(&store.Keyed{Seq: k.Event.Seq, Ts: k.Event.Ts})))
	}
}
