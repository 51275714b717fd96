package measure

import (
	"context"
	"fmt"

	"github.com/gocql/gocql"
)

// CassandraRequests returns a node's count over the connections that are open. A batch is one.
func CassandraRequests(ctx context.Context, session *gocql.Session) (count int64, _ error) {
	if err := session.Query(`SELECT sum(request_count) FROM system_views.clients`).WithContext(ctx).Scan(&count); err != nil {
		return 0, fmt.Errorf("count Cassandra's requests: %w", err)
	}
	return count, nil
}
