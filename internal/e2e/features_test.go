package e2e

import "testing"

// runFeatures runs what must hold on every deployment, each on a new server.
func runFeatures(t *testing.T, deploy func(*server) deployment) {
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
		t.Run(name, func(t *testing.T) { test(t, newServer(t, deploy)) })
	}
}

func TestEmbedded(t *testing.T) {
	t.Parallel()
	runFeatures(t, embed)
}

// Real links and gossip, with each region's cores sharing a store in memory.
func TestCluster(t *testing.T) {
	t.Parallel()
	runFeatures(t, clusterInMemory)
}
