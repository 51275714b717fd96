package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
)

const configFlag = "config"

// configurable gives a server command its --config flag. A flag beats its variable,
// and a variable beats the file.
type configurable struct {
	Config string `placeholder:"FILE" help:"A TOML file with any of these flags as keys."`
}

// addConfigFile reads the file, if the command has the flag and it names one.
func addConfigFile(command *kong.Context) error {
	flags := command.Flags()
	config := flagNamed(flags, configFlag)
	if config == nil {
		return nil
	}
	path, _ := command.FlagValue(config).(string)
	if path == "" {
		return nil
	}
	values, err := readConfig(path, flags)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	command.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil
		}
		return values[flag], nil
	}))
	return nil
}

func flagNamed(flags []*kong.Flag, name string) *kong.Flag {
	if i := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == name }); i >= 0 {
		return flags[i]
	}
	return nil
}

// readConfig returns each key's value under its flag. A key may be written in any
// case, with _ or -. An unknown one is an error: a misspelt setting must not pass
// for its default.
func readConfig(path string, flags []*kong.Flag) (map[*kong.Flag]any, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	var document map[string]any
	if err := toml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		return nil, err
	}
	values := make(map[*kong.Flag]any)
	for _, key := range slices.Sorted(maps.Keys(document)) {
		flag := flagNamed(flags, strings.ReplaceAll(strings.ToLower(key), "_", "-"))
		if flag == nil || flag.Name == configFlag {
			return nil, fmt.Errorf("unknown key %q", key)
		}
		if _, repeated := values[flag]; repeated {
			return nil, fmt.Errorf("%s is set twice", flag.Name)
		}
		values[flag] = document[key]
		if whole, ok := document[key].(int64); ok {
			values[flag] = strconv.FormatInt(whole, 10) // as it would be typed: kong gives no int64 to a float flag
		}
	}
	return values, nil
}
