package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEverySecretFlagReadsAFile(t *testing.T) {
	inFreshFolder(t)
	check(t, os.WriteFile("secret", []byte("\ufeffopen sesame \r\n\r\n"), 0o600))
	looksSecret := regexp.MustCompile(`secret|password|api-key|access-key|^token$|^redis$`)
	for _, command := range newParser(new(commands), console{}).Model.Leaves(true) {
		for _, flag := range command.Flags {
			if looksSecret.MatchString(flag.Name) && !strings.HasSuffix(flag.Name, secretFileSuffix) && flagNamed(command.Flags, flag.Name+secretFileSuffix) == nil {
				t.Errorf("dunlin %s has no --%s-file", command.Path(), flag.Name)
			}
		}
	}

	check(t, os.WriteFile("dunlin.toml", []byte("cassandra_password_file = 'secret'"), 0o600))
	t.Setenv("DUNLIN_S3_SECRET_KEY_FILE", "secret")
	t.Setenv("DUNLIN_REDIS_FILE", "secret")
	var parsed commands
	command, err := parse(newParser(&parsed, console{}), strings.Fields("core --region=r --home-region=r --cassandra=c --config=dunlin.toml --kafka-password-file=secret"))
	check(t, err)
	check(t, readSecretFiles(command))
	for _, got := range []string{parsed.Core.CassandraPassword, parsed.Core.S3SecretKey, parsed.Core.Redis, parsed.Core.KafkaPassword} {
		if got != "open sesame" {
			t.Errorf("a secret is %q", got)
		}
	}
}

func TestAServerAndItsCommandsShareASecretFile(t *testing.T) {
	inFreshFolder(t)
	secret := strings.Repeat("s", 32)
	check(t, os.WriteFile("secret", []byte(secret+"\n"), 0o600))
	t.Setenv("DUNLIN_TOKEN_SECRET_FILE", "secret")
	serve(t)
	succeed(t, "", "send -u alice @bob hello")

	t.Setenv("DUNLIN_TOKEN_SECRET_FILE", "")
	check(t, os.WriteFile("token", []byte(succeed(t, "", "token bob --token-secret="+secret)), 0o600))
	if got := succeed(t, "", "history @alice --token-file=token"); !strings.Contains(got, "hello") {
		t.Errorf("history printed %q", got)
	}
}

func TestABadSecretFileIsRefusedByName(t *testing.T) {
	inFreshFolder(t)
	wantFailure(t, "token bob --token-secret-file=absent", "--token-secret-file: open absent")
	wantFailure(t, "token bob --token-secret-file=absent --token-secret=x", "both set")
	for content, cause := range map[string]string{"\t\n": "is empty", "\xff\xfes\x00": "not UTF-8", "s\x00e\x00": "not UTF-8", strings.Repeat("s", 1<<17): "too long"} {
		check(t, os.WriteFile("secret", []byte(content), 0o600))
		wantFailure(t, "serve --listen=127.0.0.1:0 --token-secret-file=secret", cause)
	}
}
