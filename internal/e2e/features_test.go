package e2e

import (
	"testing"

	"github.com/dunlin-im/dunlin/core"
)

// feature is something that must hold on every deployment.
type feature struct {
	name string
	// prepare, if set, runs once before the server starts. What it returns changes each
	// core's configuration, at every start.
	prepare func(*server) (configure func(region string, config *core.Config))
	test    func(*testing.T, *server)
}

// features are added to by each file's init.
var features []feature

// runFeatures runs each feature on a new server.
func runFeatures(t *testing.T, realServers bool, deploy func(*server) deployment) {
	for _, f := range features {
		t.Run(f.name, func(t *testing.T) {
			f.test(t, newServer(t, func(s *server) deployment {
				if s.realServers = realServers; f.prepare != nil {
					s.configure = f.prepare(s)
				}
				return deploy(s)
			}))
		})
	}
}

func init() {
	for name, test := range map[string]func(*testing.T, *server){
		"AfterKeyRefusesASendOutOfTurn":             testAfterKeyRefusesASendOutOfTurn,
		"BadFrameGetsAnErrorAndTheConnectionGoesOn": testBadFrameGetsAnErrorAndTheConnectionGoesOn,
		"BadRequestNamesTheCause":                   testBadRequestNamesTheCause,
		"BadgesEqualARecount":                       testBadgesEqualARecount,
		"ChannelOfTenThousand":                      testChannelOfTenThousand,
		"ClockSteppingBackKeepsOrder":               testClockSteppingBackKeepsOrder,
		"CreatingAgainFindsTheChannel":              testCreatingAgainFindsTheChannel,
		"DeviceReconnectsInTheMiddleOfABurst":       testDeviceReconnectsInTheMiddleOfABurst,
		"EveryDeviceGetsEachMessageByteForByte":     testEveryDeviceGetsEachMessageByteForByte,
		"GroupHasALimit":                            testGroupHasALimit,
		"HistoryPagesAcrossBucketsAndTheTail":       testHistoryPagesAcrossBucketsAndTheTail,
		"MemberGetsExactlyTheEventsOfTheirStay":     testMemberGetsExactlyTheEventsOfTheirStay,
		"NothingCrossesWorkspaces":                  testNothingCrossesWorkspaces,
		"PageOfLargeMessagesEndsEarly":              testPageOfLargeMessagesEndsEarly,
		"PostingAsAnotherUser":                      testPostingAsAnotherUser,
		"ReceiptsReachOthersLiveAndBySync":          testReceiptsReachOthersLiveAndBySync,
		"RetriedSendGivesTheSameMessage":            testRetriedSendGivesTheSameMessage,
		"SettingsNarrowMembersOnly":                 testSettingsNarrowMembersOnly,
		"SyncAfterAWeekAway":                        testSyncAfterAWeekAway,
		"SyncSkipsToTheHeadOfABusyChannel":          testSyncSkipsToTheHeadOfABusyChannel,
		"WhoMayDoWhat":                              testWhoMayDoWhat,
	} {
		features = append(features, feature{name: name, test: test})
	}
}

func TestEmbedded(t *testing.T) {
	t.Parallel()
	runFeatures(t, false, embed)
}

// Real links and gossip, with each region's cores sharing a store in memory.
func TestCluster(t *testing.T) {
	t.Parallel()
	runFeatures(t, false, clusterInMemory)
}
