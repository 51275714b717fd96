package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/dunlin-im/dunlin/internal/secretfile"
	"github.com/dunlin-im/dunlin/internal/token"
)

// tokenSecretFlags declare their own file flags, since a server follows these files as they change.
type tokenSecretFlags struct {
	TokenSecret             string `placeholder:"SECRET" group:"Tokens" help:"The HS256 secret, of 32 bytes or more. Prefer the file or the variable: other users can see a flag."`
	TokenSecretFile         string `placeholder:"FILE" group:"Tokens" help:"A file that holds --token-secret. It is read again when it changes."`
	PreviousTokenSecret     string `secret:"optional" placeholder:"SECRET" group:"Tokens" help:"Another secret to accept, during a rotation."`
	PreviousTokenSecretFile string `placeholder:"FILE" group:"Tokens" help:"A file that holds --previous-token-secret. It is read again too, and may be missing or empty."`
}

type readSecret func() ([]byte, error)

// followed returns what reads a flag's file again, or else gives the flag's value. A pipe has
// nothing more to give, and could block.
func followed(value, path string, read func(path string) ([]byte, error)) readSecret {
	if file, err := os.Stat(path); path == "" || err == nil && !file.Mode().IsRegular() {
		return func() ([]byte, error) { return []byte(value), nil }
	}
	return func() ([]byte, error) { return read(path) }
}

func (f *tokenSecretFlags) hasPrevious() bool {
	return f.PreviousTokenSecret+f.PreviousTokenSecretFile != ""
}

func (f *tokenSecretFlags) previous() readSecret {
	return followed(f.PreviousTokenSecret, f.PreviousTokenSecretFile, secretfile.ReadOptional)
}

// givenSecrets returns nil if there is no token secret.
func (f *tokenSecretFlags) givenSecrets(logger *slog.Logger) (*token.Secrets, error) {
	switch {
	case f.TokenSecret != "":
		return followSecrets(followed(f.TokenSecret, f.TokenSecretFile, secretfile.Read), f.previous(), logger)
	case f.PreviousTokenSecret != "":
		return nil, errors.New("--previous-token-secret needs --token-secret")
	}
	return nil, nil
}

// secrets falls back on the data folder's. The caller holds the store's lock.
func (c *serveCommand) secrets(logger *slog.Logger) (*token.Secrets, error) {
	if c.TokenSecret != "" {
		return c.givenSecrets(logger)
	}
	if err := c.Data.EnsureSecret(); err != nil {
		return nil, fmt.Errorf("keep a token secret: %w", err)
	}
	if c.hasPrevious() {
		return followSecrets(c.Data.CurrentSecret, c.previous(), logger)
	}
	return followSecrets(c.Data.CurrentSecret, c.Data.PreviousSecret, logger)
}

func followSecrets(readCurrent, readPrevious readSecret, logger *slog.Logger) (*token.Secrets, error) {
	return token.FollowSecrets(func() (current, previous []byte, err error) {
		if current, err = readCurrent(); err == nil {
			previous, err = readPrevious()
		}
		return current, previous, err
	}, logger)
}
