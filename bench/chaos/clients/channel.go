package clients

import (
	"math/rand/v2"
	"sync"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
)

// recentMessages are picked as often as all the others together, so that calls collide.
const recentMessages = 8

// channel is what the users have been told of one that is never destroyed.
type channel struct {
	id, region string

	mu       sync.Mutex // guards the fields below
	head     uint64
	messages []message
	// withFiles and roots are some of those. The second have replies.
	withFiles, roots []message
}

// message is an acknowledged send. Its first text is its idempotency key, and the content of its file.
type message struct {
	history.Item
	file string
}

func (ch *channel) reach(seq uint64) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.head = max(ch.head, seq)
}

func (ch *channel) reached() uint64 {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.head
}

// remember adds a message, and its root if it is a reply.
func (ch *channel) remember(m message, root *message) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.head, ch.messages = max(ch.head, m.Seq), append(ch.messages, m)
	if m.file != "" {
		ch.withFiles = append(ch.withFiles, m)
	}
	if root != nil {
		ch.roots = append(ch.roots, *root)
	}
}

// pick returns a message from one of the channel's lists, which [Clients.Prepare] has filled.
func (ch *channel) pick(random *rand.Rand, list *[]message) message {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if random.IntN(2) == 0 {
		return pick(random, (*list)[max(0, len(*list)-recentMessages):])
	}
	return pick(random, *list)
}
