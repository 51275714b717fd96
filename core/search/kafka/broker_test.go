//go:build cluster

package kafka

import (
	"testing"

	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func TestOnARealBroker(t *testing.T) {
	broker := servicestest.Kafka(t)
	tests := scenarios()
	tests["a topic is replaced under a core"] = testTopicReplacedUnderACore
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, broker.Address))
		})
	}
}

// It takes a consumer's next look at the topic, which is too long for the quick tests.
func testTopicReplacedUnderACore(f *fixture) {
	q := f.start()
	f.publish(q, "a", 1)
	f.awaitIndexed("a", 1)
	_, err := f.admin.DeleteTopic(f.Context(), f.config.Topic)
	check(f.T, err)
	f.await("a rebuild", func() bool { return f.rebuilds.Load() > 0 })
	f.publish(q, "a", 2)
	f.awaitIndexed("a", 1, 2)
}
