// Package deploytest checks the files for Docker, Compose, Kubernetes and systemd without a
// container engine: by their own tools, and by starting the real binary as each one would, with
// its addresses on loopback and its paths in a temporary folder. The tests need Linux.
package deploytest
