package rest

import (
	"strings"
	"testing"
)

func TestOpenAPIDescribesBackgroundOnce(t *testing.T) {
	document, err := OpenAPI()
	if err != nil {
		t.Fatal(err)
	}
	withToken := 0
	for _, r := range routes() {
		if !r.anonymous && !r.fromEdge {
			withToken++
		}
	}
	described, referred := strings.Count(string(document), `"name": "background"`), strings.Count(string(document), `"#/components/parameters/background"`)
	if described != 1 || referred != withToken {
		t.Errorf("it is described %d times, and %d of the %d routes that take a token refer to it", described, referred, withToken)
	}
}
