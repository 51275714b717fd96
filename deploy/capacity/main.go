// Command capacity prints docs/capacity.md, which sizes a cluster from measured costs. Each
// input is a flag, so it can print the page for another load or other machines.
//
//	go run ./deploy/capacity -users 5e6 -messages 2e8 -writes 7000 -history 29
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"text/template"

	"github.com/dustin/go-humanize"
)

//go:embed page.md.tmpl
var page string

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "capacity:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	var in inputs
	groups := in.describe()
	flags := flag.NewFlagSet("capacity", flag.ExitOnError)
	for _, group := range groups {
		for _, figure := range group.Figures {
			flags.Float64Var(figure.Value, figure.Flag, figure.preset, figure.Meaning)
		}
	}
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	for _, group := range groups {
		for _, figure := range group.Figures {
			if err := figure.check(); err != nil {
				return err
			}
		}
	}
	sized, err := in.size()
	if err != nil {
		return err
	}
	functions := template.FuncMap{"n": rounded, "exact": func(value *float64) string { return humanize.Commaf(*value) }}
	return template.Must(template.New("page").Funcs(functions).Parse(page)).Execute(out, struct {
		plan
		Inputs []group
	}{sized, groups})
}

// rounded keeps three digits, which is more than the inputs deserve, and a small count whole.
func rounded(value float64) string {
	if value == math.Trunc(value) && value < 1e4 {
		return humanize.Commaf(value)
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return humanize.Commaf(short)
}
