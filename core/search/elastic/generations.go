package elastic

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/dunlin-im/dunlin/core/search/index"
)

// mappings keeps no source, so the server cannot give a message's words back.
//
//go:embed mappings.json
var mappings json.RawMessage

func (e *Engine) marker(g index.Generation) string { return fmt.Sprint(e.prefix, "-", g) }

func (e *Engine) periodIndex(g index.Generation, period string) string {
	return e.marker(g) + "-" + period
}

func writeAlias(periodIndex string) string { return periodIndex + "-w" }

// listed is one of the region's indices.
type listed struct {
	name       string
	generation index.Generation
	marker     bool
	// searched says that the live alias has it.
	searched bool
}

type catalog []listed

func (e *Engine) list(ctx context.Context) (catalog, error) {
	var reply map[string]struct {
		Aliases map[string]struct{} `json:"aliases"`
	}
	if err := e.call(ctx, esapi.IndicesGetAliasRequest{Index: []string{e.prefix + "-*"}}, &reply); err != nil {
		return nil, fmt.Errorf("list the indices: %w", err)
	}
	var all catalog
	for name, entry := range reply {
		number, _, hasPeriod := strings.Cut(strings.TrimPrefix(name, e.prefix+"-"), "-")
		if g, err := strconv.ParseUint(number, 10, 64); err == nil {
			_, searched := entry.Aliases[e.prefix]
			all = append(all, listed{name: name, generation: index.Generation(g), marker: !hasPeriod, searched: searched})
		}
	}
	return all, nil
}

func (c catalog) generations() (found index.Generations) {
	for _, entry := range c {
		if entry.marker {
			found.All = append(found.All, entry.generation)
			if entry.searched {
				found.Live = max(found.Live, entry.generation)
			}
		}
	}
	slices.Sort(found.All)
	return found
}

// Generations implements [index.Engine]. It also puts each new index of the live
// generation under the alias, so that step is taken even if the index's maker died.
func (e *Engine) Generations(ctx context.Context) (index.Generations, error) {
	all, err := e.list(ctx)
	if err != nil {
		return index.Generations{}, err
	}
	found := all.generations()
	return found, e.changeAliases(ctx, e.exposing(all, found.Live))
}

// require fails unless g exists.
func (e *Engine) require(ctx context.Context, g index.Generation) error {
	found, err := e.Generations(ctx)
	if err == nil && !slices.Contains(found.All, g) {
		return index.ErrNoGeneration
	}
	return err
}

// Create implements [index.Engine].
func (e *Engine) Create(ctx context.Context, g index.Generation) error {
	return e.createIndex(ctx, e.marker(g), 1)
}

// rollOver makes g's indices for some periods, ready to be written and searched.
func (e *Engine) rollOver(ctx context.Context, g index.Generation, periods []string) error {
	if err := e.require(ctx, g); err != nil {
		return err
	}
	var made []aliasAction
	for _, period := range periods {
		name := e.periodIndex(g, period)
		if err := e.createIndex(ctx, name, e.shards, writeAlias(name)); err != nil {
			return err
		}
		made = append(made, aliasAction{RemoveIndex: &aliasTarget{Index: name}})
	}
	err := e.require(ctx, g)
	if errors.Is(err, index.ErrNoGeneration) { // it was replaced meanwhile
		return errors.Join(err, e.changeAliases(ctx, made))
	}
	return err
}

type indexSettings struct {
	Shards   int    `json:"number_of_shards"`
	Replicas string `json:"auto_expand_replicas"`
	Refresh  string `json:"refresh_interval"`
	// KeepDeletes is how long a deleted document's version keeps lower ones out.
	KeepDeletes string `json:"gc_deletes"`
}

type newIndex struct {
	Settings indexSettings       `json:"settings"`
	Mappings json.RawMessage     `json:"mappings"`
	Aliases  map[string]struct{} `json:"aliases"`
}

func (e *Engine) createIndex(ctx context.Context, name string, shards int, aliases ...string) error {
	body := newIndex{
		Settings: indexSettings{Shards: shards, Replicas: "0-1", Refresh: "250ms", KeepDeletes: "-1"},
		Mappings: mappings, Aliases: map[string]struct{}{},
	}
	for _, alias := range aliases {
		body.Aliases[alias] = struct{}{}
	}
	err := e.change(ctx, esapi.IndicesCreateRequest{Index: name, Body: encode(body)})
	if err != nil && !refusedAs(err, kindIndexExists) {
		return fmt.Errorf("create the index %s: %w", name, err)
	}
	return nil
}

// Promote implements [index.Engine]. It looks again after each change, because writers
// may be adding indices.
func (e *Engine) Promote(ctx context.Context, g index.Generation) error {
	for {
		all, err := e.list(ctx)
		if err != nil {
			return err
		}
		if !slices.Contains(all.generations().All, g) {
			return index.ErrNoGeneration
		}
		actions := e.exposing(all, g)
		for _, entry := range all {
			if entry.generation < g {
				actions = append(actions, aliasAction{RemoveIndex: &aliasTarget{Index: entry.name}})
			} else if entry.generation > g && entry.searched {
				actions = append(actions, aliasAction{Remove: &aliasTarget{Index: entry.name, Alias: e.prefix}})
			}
		}
		if len(actions) == 0 {
			return nil
		}
		if err := e.changeAliases(ctx, actions); err != nil {
			return err
		}
	}
}

// aliasAction has one field set.
type aliasAction struct {
	Add         *aliasTarget `json:"add,omitzero"`
	Remove      *aliasTarget `json:"remove,omitzero"`
	RemoveIndex *aliasTarget `json:"remove_index,omitzero"`
}

type aliasTarget struct {
	Index string `json:"index"`
	Alias string `json:"alias,omitzero"`
}

// exposing returns what would put all of g under the live alias.
func (e *Engine) exposing(all catalog, g index.Generation) (actions []aliasAction) {
	for _, entry := range all {
		if entry.generation == g && !entry.searched {
			actions = append(actions, aliasAction{Add: &aliasTarget{Index: entry.name, Alias: e.prefix}})
		}
	}
	return actions
}

// changeAliases takes all the actions in one step, or none if a promotion has overtaken them.
func (e *Engine) changeAliases(ctx context.Context, actions []aliasAction) error {
	if len(actions) == 0 {
		return nil
	}
	err := e.change(ctx, esapi.IndicesUpdateAliasesRequest{Body: encode(struct {
		Actions []aliasAction `json:"actions"`
	}{actions})})
	if err != nil && !refusedAs(err, kindNoIndex) && !refusedAs(err, kindNoAlias) {
		return fmt.Errorf("change the aliases: %w", err)
	}
	return nil
}

// change returns once every node has applied a change of indices.
func (e *Engine) change(ctx context.Context, request esapi.Request) error {
	var reply struct {
		Acknowledged bool `json:"acknowledged"`
	}
	err := e.call(ctx, request, &reply)
	if err == nil && !reply.Acknowledged {
		return errors.New("not every node of the search server acknowledged it in time")
	}
	return err
}
