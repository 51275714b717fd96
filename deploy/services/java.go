package services

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// findJava returns a Java 17 launcher. Cassandra 5.0 supports no later Java, and the
// default on a machine is often later, so it also looks where systems install others.
func findJava(ctx context.Context) (string, error) {
	candidates := []string{"java"}
	if home := os.Getenv("JAVA_HOME"); home != "" {
		candidates = []string{filepath.Join(home, "bin", "java"), "java"}
	}
	for _, pattern := range []string{
		"/usr/lib/jvm/*17*/bin/java",
		"/Library/Java/JavaVirtualMachines/*17*/Contents/Home/bin/java",
		"/opt/homebrew/opt/openjdk@17/bin/java",
		"/usr/local/opt/openjdk@17/bin/java",
	} {
		installed, _ := filepath.Glob(pattern) // the patterns are well formed
		candidates = append(candidates, installed...)
	}
	return pickJava(ctx, candidates)
}

func pickJava(ctx context.Context, candidates []string) (string, error) {
	found := ""
	for _, java := range candidates {
		output, err := exec.CommandContext(ctx, java, "-version").CombinedOutput()
		_, version, ok := strings.Cut(string(output), `version "`)
		if err != nil || !ok {
			continue
		}
		version, _, _ = strings.Cut(version, `"`)
		if major, _, _ := strings.Cut(version, "."); major == "17" {
			return java, nil
		}
		found = fmt.Sprintf(" (found only Java %s)", version)
	}
	return "", fmt.Errorf("missing Java 17%s: install it (apt-get install openjdk-17-jre-headless, or brew install openjdk@17), or point JAVA_HOME at it", found)
}

// quickJVM returns options for Java that favour a quick start over peak speed.
func quickJVM() []string {
	return []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError"}
}

// fetchJars returns a folder with the jars that pom depends on. The pom names the
// server's version as ${server.version}.
func (o Options) fetchJars(ctx context.Context, server, version string, pom []byte) (string, error) {
	dir, err := o.cached(ctx, server+"-"+version, func(dir string) error {
		return o.runMaven(ctx, dir, pom, "copy-dependencies",
			"-Dserver.version="+version, "-DincludeScope=runtime", "-DoutputDirectory="+filepath.Join(dir, "lib"))
	})
	return filepath.Join(dir, "lib"), err
}

// runMaven makes dir, and there runs a goal of the dependency plugin, on pom if that is set.
func (o Options) runMaven(ctx context.Context, dir string, pom []byte, goal string, arguments ...string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return errors.New("missing Maven, which downloads the jars: install it (apt-get install maven, or brew install maven)")
	}
	o.Say("Fetching %s with Maven into %s; this happens once.", filepath.Base(dir), dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if pom != nil {
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
	}
	goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:" + goal
	maven := exec.CommandContext(ctx, "mvn", append([]string{"--batch-mode", "--quiet", goal}, arguments...)...)
	maven.Dir = dir
	return process.Run(maven)
}
