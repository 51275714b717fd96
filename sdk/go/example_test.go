package dunlin_test

import (
	"context"
	"fmt"
	"os"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// A bot that answers "ping" in any of its channels.
func Example() {
	if err := answerPings(context.Background()); err != nil {
		fmt.Println(err)
	}
}

func answerPings(ctx context.Context) error {
	client, err := dunlin.New(dunlin.Config{URL: "http://127.0.0.1:7420", Token: os.Getenv("DUNLIN_TOKEN")})
	if err != nil {
		return err
	}
	conn, err := client.Connect(ctx, dunlin.Options{})
	if err != nil {
		return err
	}
	defer conn.Close()

	for event, err := range conn.Events(ctx) {
		if err != nil {
			return err
		}
		if event.Type == protocol.TypeMessage && event.Text == "ping" {
			if _, err := conn.Send(ctx, protocol.SendRequest{ChannelID: event.ChannelID, Text: "pong"}); err != nil {
				return err
			}
		}
	}
	return nil
}
