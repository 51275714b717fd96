package cassandrastore

import (
	"context"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/core/store"
)

// pageRows bounds what one request reads of rows that are small.
const pageRows = 2000

type row struct {
	name  key
	value []byte
}

// selection is the rows of one partition with from <= name < before.
type selection struct {
	table        table
	partition    key
	from, before key
	descending   bool
	// page is how many rows to ask for first. It doubles, up to maxPage or else pageRows.
	page, maxPage int
}

// afterAllNames sorts after every name: none starts with more than sixteen 0xff.
const afterAllNames = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"

// wholePartition selects every row of a partition.
func wholePartition(t table, partition key) selection {
	return selection{table: t, partition: partition, from: key{0}, before: key(afterAllNames), page: pageRows}
}

// scan visits the selected rows until visit returns false. Each page is a request of
// its own, so it has its own timeout and can be retried on another node.
func (c *client) scan(ctx context.Context, s selection, visit func(row) (more bool, err error)) error {
	order := "ASC"
	if s.descending {
		order = "DESC"
	}
	statement := `SELECT name, value FROM ` + string(s.table) + ` WHERE partition = ? AND name >= ? AND name < ? ORDER BY name ` + order + ` LIMIT ?`
	if s.maxPage == 0 {
		s.maxPage = pageRows
	}
	for page := min(max(s.page, 1), s.maxPage); ; page = min(2*page, s.maxPage) {
		rows, err := c.rows(ctx, s.partition, statement, []byte(s.partition), []byte(s.from), []byte(s.before), page)
		if err != nil {
			return err
		}
		for _, r := range rows {
			if more, err := visit(r); !more || err != nil {
				return err
			}
		}
		if len(rows) < page {
			return nil
		}
		if last := rows[len(rows)-1].name; s.descending {
			s.before = last
		} else {
			s.from = last.next()
		}
	}
}

// get returns those of the named rows that exist, as of one moment on each replica.
func (c *client) get(ctx context.Context, t table, partition key, names ...[]byte) ([]row, error) {
	return c.rows(ctx, partition, `SELECT name, value FROM `+string(t)+` WHERE partition = ? AND name IN ?`, []byte(partition), names)
}

func (c *client) rows(ctx context.Context, partition key, statement string, args ...any) (rows []row, err error) {
	err = c.do(ctx, partition, func(ctx context.Context, session *gocql.Session) error {
		found := session.Query(statement, args...).WithContext(ctx).Iter()
		rows = make([]row, 0, found.NumRows())
		for {
			var name, value []byte
			if !found.Scan(&name, &value) {
				return found.Close()
			}
			rows = append(rows, row{name, value})
		}
	})
	return rows, err
}

// first returns the first selected row, or nil.
func (c *client) first(ctx context.Context, s selection) (found *row, err error) {
	s.page = 1
	err = c.scan(ctx, s, func(r row) (bool, error) {
		found = &r
		return false, nil
	})
	return found, err
}

// Checkpoint implements [store.Projections].
func (s *Store) Checkpoint(ctx context.Context, shard int) (*store.Checkpoint, error) {
	rows, err := s.db.get(ctx, tableState, shardPartition(shard), key{rowCheckpoint})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return &store.Checkpoint{}, nil
	}
	return store.Decode[store.Checkpoint](rows[0].value)
}
