package main

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/dunlin-im/dunlin/internal/secretfile"
)

const secretFileSuffix = "-file"

// isSecret is true of a string flag that has the placeholder SECRET, or the tag secret.
func isSecret(flag *kong.Flag) bool { return flag.PlaceHolder == "SECRET" || flag.Tag.Has("secret") }

// addSecretFileFlags gives each secret flag --NAME a --NAME-file. A command that needs the path
// itself declares that flag.
func addSecretFileFlags(parser *kong.Kong) error {
	for _, command := range parser.Model.Leaves(false) {
		for i, flag := range slices.Backward(command.Flags) {
			if isSecret(flag) && flagNamed(command.Flags, flag.Name+secretFileSuffix) == nil {
				command.Flags = slices.Insert(command.Flags, i+1, secretFileFlag(flag))
			}
		}
	}
	return nil
}

func secretFileFlag(secret *kong.Flag) *kong.Flag {
	flag := &kong.Flag{Group: secret.Group, PlaceHolder: "FILE", Hidden: secret.Hidden}
	for _, variable := range secret.Envs {
		flag.Envs = append(flag.Envs, variable+"_FILE")
	}
	flag.Value = &kong.Value{
		Flag: flag, Name: secret.Name + secretFileSuffix, Help: "A file that holds --" + secret.Name + ".",
		Tag: &kong.Tag{Envs: flag.Envs}, Mapper: secret.Mapper,
		Target: reflect.ValueOf(new(string)).Elem(), DefaultValue: reflect.ValueOf(""),
	}
	return flag
}

// readSecretFiles sets each secret flag whose file is named, so that a command sees no difference.
func readSecretFiles(command *kong.Context) error {
	flags := command.Flags()
	for _, secret := range flags {
		if !isSecret(secret) {
			continue
		}
		file := flagNamed(flags, secret.Name+secretFileSuffix)
		if file.Target.IsZero() {
			continue
		}
		if !secret.Target.IsZero() {
			return fmt.Errorf("--%s and --%s are both set, by a flag, a variable or the config file: keep one", secret.Name, file.Name)
		}
		read := secretfile.Read
		if secret.Tag.Get("secret") == "optional" {
			read = secretfile.ReadOptional
		}
		content, err := read(file.Target.String())
		if err != nil {
			return fmt.Errorf("--%s: %w", file.Name, err)
		}
		secret.Target.SetString(string(content))
	}
	return nil
}
