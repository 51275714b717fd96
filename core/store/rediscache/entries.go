package rediscache

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// lifetime is every key's, so that an abandoned namespace leaves nothing behind.
	lifetime = 30 * time.Minute
	// maxEntries bounds one write, during which Redis serves nobody else.
	maxEntries = 20_000
)

// A value is absent, or present and then a record.
const (
	absent  = "-"
	present = "+"
)

// namespace starts the keys of one owner's cache of one shard.
type namespace string

func (n namespace) watermark() string { return string(n) }

func (n namespace) part(part store.Part, id store.ChannelID) string {
	return n.channel(string(rune(part)), id)
}

func (n namespace) member(id store.ChannelID, user string) string {
	return n.channel("m", id) + "\x00" + user
}

func (n namespace) channel(kind string, id store.ChannelID) string {
	return string(n) + kind + id.Workspace + "\x00" + id.ID
}

// entries are keys of one namespace, with the values to give them.
type entries struct {
	space  namespace
	keys   []string
	values []any
}

func (e *entries) add(key string, record store.Record, exists bool) {
	value := absent
	if exists {
		value = present + string(store.Encode(record))
	}
	e.keys, e.values = append(e.keys, key), append(e.values, value)
}

func (e *entries) addRows(id store.ChannelID, rows *store.ChannelRows) {
	for part, record := range rows.Parts() {
		e.add(e.space.part(part, id), record, true)
	}
	for user, member := range rows.Members {
		e.add(e.space.member(id, user), member, !member.Removed)
	}
}

func (e *entries) addSeat(id store.ChannelID, user string, seat store.Seat) {
	parts := maps.Collect(seat.Parts())
	for _, part := range store.AllParts() {
		e.add(e.space.part(part, id), parts[part], parts[part] != nil)
	}
	e.add(e.space.member(id, user), seat.Member, seat.Member != nil)
}

// decode hands set the record in one value that get returned, if it holds one. It
// reports false for a miss.
func decode(value any, set func([]byte) error) (hit bool) {
	text, _ := value.(string)
	return text == absent || (text != "" && set([]byte(text[len(present):])) == nil)
}

// putScript sets entries and moves the watermark, if that is where it is expected. A
// missing watermark is zero, so a new namespace needs no setting up.
//
// KEYS: the watermark, then the entries. ARGV: expected, next, seconds, then the values.
const putScript = `
if (redis.call('GET', KEYS[1]) or '0') ~= ARGV[1] then return 0 end
for i = 2, #KEYS do redis.call('SET', KEYS[i], ARGV[i + 2], 'EX', ARGV[3]) end
redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[3])
return 1`

// put reports whether it is known to have stored e and moved the watermark from expected to next.
func (s *Store) put(ctx context.Context, e entries, expected, next uint64) (stored bool) {
	if len(e.keys) > maxEntries {
		return false
	}
	keys := append([]string{e.space.watermark()}, e.keys...)
	args := append([]any{expected, next, int(lifetime.Seconds())}, e.values...)
	answered := s.redis.Do(ctx, func(ctx context.Context, client redis.Cmdable) (err error) {
		stored, err = client.Eval(ctx, putScript, keys, args...).Bool()
		return err
	})
	return answered && stored
}

// get returns the values of keys, and the watermark at the same moment.
func (s *Store) get(ctx context.Context, space namespace, keys []string) (values []any, watermark uint64, ok bool) {
	ok = s.redis.Do(ctx, func(ctx context.Context, client redis.Cmdable) (err error) {
		// Unlike MGET, which a Cluster client may split, a script is always one step.
		values, err = client.Eval(ctx, getScript, append([]string{space.watermark()}, keys...)).Slice()
		return err
	})
	if !ok || len(values) != 1+len(keys) {
		return nil, 0, false
	}
	text, _ := values[0].(string)
	watermark, _ = strconv.ParseUint(text, 10, 64) // zero if missing
	return values[1:], watermark, true
}

const getScript = `
local values = {}
for i = 1, #KEYS do values[i] = redis.call('GET', KEYS[i]) or '' end
return values`
