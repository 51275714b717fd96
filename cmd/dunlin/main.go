// Dunlin is a self-hosted chat server, and a client for it. Run "dunlin --help".
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/internal/memory"
	"github.com/dunlin-im/dunlin/protocol"
)

const description = `A self-hosted chat server, and a terminal client for it.

Start with "dunlin serve". In the same folder, "dunlin chat --user alice" then needs no URL or token.`

const (
	defaultData   = "./dunlin-data"
	defaultListen = "127.0.0.1:7420"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run a chat server on embedded storage."`
	Token   tokenCommand   `cmd:"" help:"Print a token for a user."`
	Chat    chatCommand    `cmd:"" help:"Chat in the terminal."`
	Send    sendCommand    `cmd:"" help:"Send one message."`
	History historyCommand `cmd:"" help:"Print a channel's latest messages."`
	Search  searchCommand  `cmd:"" help:"Find messages."`
	Reindex reindexCommand `cmd:"" help:"Rebuild the search index from history."`
	Import  importCommand  `cmd:"" help:"Import history from Slack."`
	Audit   auditCommand   `cmd:"" help:"Read, export and verify the audit log."`
	Status  statusCommand  `cmd:"" help:"Show a deployment's nodes, sessions and shards."`
	Backup  backupCommand  `cmd:"" help:"Copy a running embedded server to a folder or S3."`
	Restore restoreCommand `cmd:"" help:"Bring a backup back, into an empty data folder."`

	Retention retentionCommand `cmd:"" group:"Retention and compliance:" help:"Say how long messages are kept."`
	Hold      holdCommand      `cmd:"" group:"Retention and compliance:" help:"Place and release legal holds."`
	Erase     eraseCommand     `cmd:"" group:"Retention and compliance:" help:"Remove a user's messages, files and profile from every store."`
	Export    exportCommand    `cmd:"" group:"Retention and compliance:" help:"Export history, with a signed manifest."`
	Verify    verifyCommand    `cmd:"" group:"Retention and compliance:" help:"Check an export against its manifest."`

	Edge    edgeCommand    `cmd:"" group:"In a cluster:" help:"Run an edge, where clients connect."`
	Core    coreCommand    `cmd:"" group:"In a cluster:" help:"Run a core, which orders and stores a region's channels."`
	Tiering tieringCommand `cmd:"" group:"In a cluster:" help:"Run a tiering node, which moves old history and does retention, erasure and exports."`
	Cluster clusterCommand `cmd:"" group:"In a cluster:" help:"Set up or restore a cluster."`
	Move    moveCommand    `cmd:"" group:"In a cluster:" help:"Copy a workspace from a stopped embedded server into a running cluster."`

	Version kong.VersionFlag `help:"Print the version." env:"-"`
}

// console is a command's standard streams.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	runtime.MemProfileRate = 0
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the process at once. A second SIGTERM does not, since some
	// supervisors signal both a process and its group.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	go memory.Tend(ctx)
	status := run(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr})
	stop()
	os.Exit(status)
}

func newParser(parsed *commands, streams console, more ...kong.Option) *kong.Kong {
	return kong.Must(parsed, append(more,
		kong.Name("dunlin"),
		kong.Description(description),
		kong.Writers(streams.out, streams.err),
		kong.DefaultEnvars("DUNLIN"),
		kong.PostBuild(addSecretFileFlags),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.Vars{
			"version":    version(),
			"data":       defaultData,
			"listen":     defaultListen,
			"shards":     strconv.Itoa(core.DefaultShards),
			"rate_limit": strconv.Itoa(protocol.DefaultRateLimit),

			"workspace_rate":      strconv.Itoa(protocol.DefaultWorkspaceRate),
			"address_rate":        strconv.Itoa(protocol.DefaultAddressRate),
			"address_connections": strconv.Itoa(protocol.DefaultAddressConnections),
		},
	)...)
}

// onlyCommand leaves the other commands out of a parser, if name is one. Describing all of
// them takes longer than most take to run.
func onlyCommand(name string) []kong.Option {
	var others []string
	for field := range reflect.TypeFor[commands]().Fields() {
		if _, isCommand := field.Tag.Lookup("cmd"); isCommand {
			others = append(others, field.Name)
		}
	}
	i := slices.IndexFunc(others, func(field string) bool { return strings.ToLower(field) == name })
	if i < 0 {
		return nil
	}
	return []kong.Option{kong.IgnoreFields(`^commands\.(?:` + strings.Join(slices.Delete(others, i, i+1), "|") + `)$`)}
}

func run(ctx context.Context, args []string, streams console) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parse(newParser(new(commands), streams, onlyCommand(args[0])...), keepExcludedWords(args))
	if err != nil {
		help := "dunlin --help"
		if command != nil && command.Selected() != nil {
			help = "dunlin " + command.Selected().Path() + " --help"
		}
		fmt.Fprintf(streams.err, "dunlin: %s\nRun %q for usage.\n", chat.Sanitize(err.Error()), help)
		return exitUsage
	}
	if err = readSecretFiles(command); err == nil {
		err = runnerOf(command.Selected()).Run(ctx, streams)
	}
	if err != nil {
		fmt.Fprintf(streams.err, "dunlin: %s\n", chat.Sanitize(err.Error()))
		return exitFailed
	}
	return 0
}

// release is set by the linker, in a release or an image.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
