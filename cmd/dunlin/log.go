package main

import (
	"io"
	"log/slog"
)

type logFlags struct {
	LogFormat string     `enum:"text,json" default:"text" help:"Log lines as text or json."`
	LogLevel  slog.Level `default:"info" help:"debug, info, warn or error."`
}

func (f logFlags) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// warningLogger is for a command that runs parts of a server.
func warningLogger(streams console) *slog.Logger {
	return slog.New(slog.NewTextHandler(streams.err, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
