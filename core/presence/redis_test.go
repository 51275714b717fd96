//go:build cluster

package presence

import (
	"testing"

	"github.com/dunlin-im/dunlin/core/store/rediscache"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func TestRedis(t *testing.T) {
	link, err := rediscache.Dial(rediscache.Config{URL: servicestest.Redis(t).URL()})
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	testBoard(t, Redis{Link: link, Prefix: "test"})
}
