package main

import (
	"strings"
	"testing"

	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestALinkSignsInToASampleThatIsAddedOnce(t *testing.T) {
	inFreshFolder(t)
	t.Setenv("DUNLIN_SAMPLE", "true")
	_, stop := serve(t)
	first := succeed(t, "", "history sample")
	stop()
	url, _ := serve(t)
	if again := succeed(t, "", "history sample"); again != first || !strings.Contains(first, "sample conversation") {
		t.Errorf("the sample was %q, and after a restart %q", first, again)
	}

	code, found := strings.CutPrefix(strings.TrimSpace(succeed(t, "", "token carol --link --role compliance")), url+"/admin/#/sign-in/")
	if !found {
		t.Fatalf("the link is %s", code)
	}
	visitor, err := dunlin.New(dunlin.Config{URL: url})
	check(t, err)
	token, err := visitor.SignIn(t.Context(), code)
	check(t, err)
	succeed(t, "", "send @bob hello --token "+token)
	if history := succeed(t, "", "history @carol -u bob"); !strings.Contains(history, "carol: hello") {
		t.Errorf("bob sees %q", history)
	}
}
