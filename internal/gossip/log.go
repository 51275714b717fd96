package gossip

import (
	"context"
	"log/slog"
	"strings"
	"sync"
)

// libraryLog takes Serf's lines. Its warnings are routine while any node is away,
// so only its errors rise above debug.
type libraryLog struct {
	mu     sync.Mutex
	logger *slog.Logger // nil once closed
}

func (l *libraryLog) Write(line []byte) (int, error) {
	label, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	level := slog.LevelDebug
	if strings.HasPrefix(label, "[ERR") {
		level = slog.LevelWarn
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logger != nil {
		l.logger.Log(context.Background(), level, "gossip", "detail", text)
	}
	return len(line), nil
}

// close drops all later lines. Serf's shutdown does not wait for its goroutines,
// which go on to complain of the sockets that it closed.
func (l *libraryLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logger = nil
}
