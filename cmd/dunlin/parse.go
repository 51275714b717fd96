package main

import (
	"context"

	"github.com/alecthomas/kong"
)

// runner is a command.
type runner interface {
	Run(ctx context.Context, streams console) error
}

func runnerOf(command *kong.Node) runner { return command.Target.Addr().Interface().(runner) }

// parse takes the steps of kong's own Parse. That finds hooks and commands by their methods'
// names, as templates do, and the linker must then keep every exported method in the program:
// a quarter of the binary, much of which stays in memory. So no hook of kong's runs. The context
// is returned with an error too, as far as it got.
func parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	command, err := kong.Trace(parser, args)
	if err != nil {
		return nil, err
	}
	if command.Error != nil {
		return command, command.Error
	}
	for _, step := range []func(*kong.Context) error{
		answerHelpOrVersion, (*kong.Context).Reset, addConfigFile, (*kong.Context).Resolve, apply, (*kong.Context).Validate,
	} {
		if err := step(command); err != nil {
			return command, err
		}
	}
	return command, nil
}

// answerHelpOrVersion ends the process if either was asked for.
func answerHelpOrVersion(command *kong.Context) error {
	for _, given := range command.Path {
		if given.Flag == nil {
			continue
		}
		switch flag := given.Flag.Target.Interface().(type) {
		case interface{ BeforeReset(*kong.Context) error }:
			return flag.BeforeReset(command)
		case kong.VersionFlag:
			return flag.BeforeReset(command.Kong, command.Model.Vars())
		}
	}
	return nil
}

func apply(command *kong.Context) error {
	_, err := command.Apply()
	return err
}
