package services

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// KafkaVersion is the release that is fetched.
const KafkaVersion = "4.4.0"

// kafkaClusterID is any 16 bytes, in URL-safe base64.
const kafkaClusterID = "ZHVubGluLWxvY2FsLWthZg"

//go:embed kafka-pom.xml
var kafkaPOM []byte

// Kafka is one broker that is its own controller. It makes no topic unasked.
type Kafka struct {
	*process.Process
	// Address is the HOST:PORT for clients.
	Address string
}

// NewKafka finds Java, fetches Kafka if need be, and prepares a broker that is not yet
// running. The settings are further lines of its server.properties, which win.
func NewKafka(ctx context.Context, options Options, settings ...string) (*Kafka, error) {
	java, err := findJava(ctx)
	if err != nil {
		return nil, err
	}
	lib, err := options.fetchJars(ctx, "kafka", KafkaVersion, kafkaPOM)
	if err != nil {
		return nil, err
	}
	dir, err := options.folder("kafka")
	if err != nil {
		return nil, err
	}
	ports, err := process.FreePorts(2, process.Loopback)
	if err != nil {
		return nil, err
	}
	address, controller := process.Address(process.Loopback, ports[0]), process.Address(process.Loopback, ports[1])
	properties := filepath.Join(dir, "server.properties")
	settings = append(kafkaSettings(address, controller), settings...)
	if err := os.WriteFile(properties, []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		return nil, err
	}
	jvm := slices.Concat(quickJVM(), []string{
		"-Xms128m", "-Xmx384m", "-Djava.io.tmpdir=" + dir, "-cp", filepath.Join(lib, "*"),
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	})
	format := exec.CommandContext(ctx, java, slices.Concat(jvm, []string{"kafka.tools.StorageTool", "format", "--cluster-id", kafkaClusterID, "--config", properties})...)
	format.Dir = dir
	if err := process.Run(format); err != nil {
		return nil, fmt.Errorf("format Kafka's folder: %w", err)
	}
	return &Kafka{Address: address, Process: process.New(process.Command{
		Name: "kafka", Path: java, Args: append(jvm, "kafka.Kafka", properties), WorkDir: dir, Dir: options.Dir, Detach: options.Detach,
	})}, nil
}

func kafkaSettings(address, controller string) []string {
	return []string{
		"process.roles=broker,controller",
		"node.id=1",
		"controller.quorum.voters=1@" + controller,
		"controller.listener.names=CONTROLLER",
		"listeners=CLIENT://" + address + ",CONTROLLER://" + controller,
		"advertised.listeners=CLIENT://" + address,
		"inter.broker.listener.name=CLIENT",
		"listener.security.protocol.map=CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"log.dirs=data",
		"auto.create.topics.enable=false",

		"offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
		"share.coordinator.state.topic.replication.factor=1",
		"share.coordinator.state.topic.min.isr=1",

		// A start waits for heartbeats, and a restart for its earlier self's session to end.
		"broker.heartbeat.interval.ms=250",
		"broker.session.timeout.ms=4000",
		"group.initial.rebalance.delay.ms=0",
		"offsets.topic.num.partitions=1",
		"log.cleaner.dedupe.buffer.size=8388608",
		"num.io.threads=4",
		"num.network.threads=2",
	}
}

// Start starts the broker, or starts it again with its data, and returns once it serves.
func (k *Kafka) Start(ctx context.Context) error {
	if err := k.Process.Start(); err != nil {
		return err
	}
	if err := k.AwaitOutput(ctx, "Kafka Server started"); err != nil {
		return err
	}
	return k.CheckLoopback()
}
