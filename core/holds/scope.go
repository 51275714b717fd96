package holds

import (
	"cmp"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

func sortedSet(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }

func tidied(scope protocol.Scope) protocol.Scope {
	scope.Users, scope.Channels = sortedSet(scope.Users), sortedSet(scope.Channels)
	return scope
}

// without returns those of ids that are not among others, which are sorted.
func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	})
}

// includes reports whether one tidy scope is sure to cover all that another does.
func includes(wide, narrow protocol.Scope) bool {
	if wide.From > narrow.From || cmp.Or(wide.To, math.MaxInt64) < cmp.Or(narrow.To, math.MaxInt64) {
		return false
	}
	return wide.All || (!narrow.All && len(without(narrow.Users, wide.Users))+len(without(narrow.Channels, wide.Channels)) == 0)
}

func sameScope(a, b protocol.Scope) bool { return includes(a, b) && includes(b, a) }

func amended(scope protocol.Scope, a *protocol.HoldAmendment) (protocol.Scope, error) {
	if a.All != nil {
		if scope.All = *a.All; scope.All {
			scope.Users, scope.Channels = nil, nil
		}
	}
	if scope.All && len(a.RemoveUsers)+len(a.RemoveChannels) > 0 {
		return scope, protocol.Errorf(protocol.CodeInvalidArgument, "a hold on the whole workspace cannot leave out users or channels")
	}
	scope.Users = append(without(scope.Users, sortedSet(a.RemoveUsers)), a.AddUsers...)
	scope.Channels = append(without(scope.Channels, sortedSet(a.RemoveChannels)), a.AddChannels...)
	scope.From, scope.To = *cmp.Or(a.From, &scope.From), *cmp.Or(a.To, &scope.To)
	if scope = tidied(scope); !scope.All && len(scope.Users)+len(scope.Channels) == 0 {
		return scope, protocol.Errorf(protocol.CodeInvalidArgument, "the hold would cover nothing: release it instead")
	}
	return scope, scope.Validate()
}
