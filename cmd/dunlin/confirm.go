package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// confirmFlags guard what cannot be undone.
type confirmFlags struct {
	Yes bool `short:"y" env:"-" help:"Go ahead without asking, though it cannot be undone."`
}

// confirm returns nil if --yes was given, or if the person at the terminal agrees to the
// warning, which is a sentence with no full stop.
func (f confirmFlags) confirm(ctx context.Context, streams console, warning string) error {
	if f.Yes {
		return nil
	}
	if file, ok := streams.in.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return fmt.Errorf("%s. Nothing was changed; add --yes to go ahead", warning)
	}
	fmt.Fprintf(streams.err, "Warning: %s.\nType yes to go ahead: ", warning)
	answers := make(chan string, 1)
	// A read of the terminal cannot be interrupted, so after Ctrl-C this ends with the process.
	go func() {
		line, _ := bufio.NewReader(streams.in).ReadString('\n')
		answers <- line
	}()
	select {
	case <-ctx.Done():
	case line := <-answers:
		if strings.EqualFold(strings.TrimSpace(line), "yes") {
			return nil
		}
	}
	return errors.New("nothing was changed")
}
