//go:build cluster

package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The nodes use the folders that the command changes, so there is nothing to copy.
func TestCredentialsRotateUnderLoad(t *testing.T) {
	l := startCluster(t).startLoad(pinned)
	for _, step := range []string{"add", "use", "retire"} {
		var printed []byte
		began := l.inject(func() (err error) {
			printed, err = exec.Command(must(suite.binary())(t), "cluster", "rotate", filepath.Join(l.Dir, "credentials"), step).Output()
			return err
		})
		told := regexp.MustCompile(`authorities=(\d) and issuer=(\w+)`).FindStringSubmatch(string(printed))
		if told == nil {
			t.Fatalf("the step %s printed %s", step, printed)
		}
		loaded := fmt.Sprintf("authorities=%[1]s gossip_keys=%[1]s issuer=%s", told[1], told[2])
		for _, node := range l.Nodes {
			await(t, node.Name+" to load its credentials", func() error {
				log, err := os.ReadFile(node.LogPath())
				if err == nil && !strings.Contains(string(log), loaded) {
					err = fmt.Errorf("it has not logged %s", loaded)
				}
				return err
			})
		}
		l.awaitProgress()
		l.logStall("the step "+step, began)
	}
	l.awaitHealth()
	for _, d := range l.devices {
		if status := d.conn.Status(); status.Connects != 1 {
			t.Errorf("%s had to connect again: %+v", d.user, status)
		}
	}
	l.verify()
}
