package protocol

// Settings narrow what a workspace's members may do. They do not bind the server
// and admin roles. Each is true until an admin changes it.
type Settings struct {
	MembersCanPost          bool `json:"members_can_post" doc:"Send messages."`
	MembersCanOpenDMs       bool `json:"members_can_open_dms" doc:"Start a DM. Existing ones carry on."`
	MembersCanCreateGroups  bool `json:"members_can_create_groups"`
	MembersCanCreatePrivate bool `json:"members_can_create_private_channels"`
	MembersCanCreatePublic  bool `json:"members_can_create_public_channels"`
	MembersCanJoinPublic    bool `json:"members_can_join_public_channels" doc:"Read and join a public channel without being added."`
	MembersCanManageMembers bool `json:"members_can_manage_members" doc:"Add and remove the members of a channel that they own."`
	MembersCanEdit          bool `json:"members_can_edit_messages" doc:"Edit their own messages."`
	MembersCanDelete        bool `json:"members_can_delete_messages" doc:"Delete their own messages, and channels that they own."`
	MembersCanUpload        bool `json:"members_can_upload_files"`
	MembersCanSeePresence   bool `json:"members_can_see_presence" doc:"See who is online, and when they were last seen."`
	MembersCanMentionAll    bool `json:"members_can_mention_everyone" doc:"Notify a whole channel with <!channel> or <!here>. Otherwise these are plain text."`
	MembersCanMakeEphemeral bool `json:"members_can_make_disappearing_chats" doc:"Create temporary channels, and set disappear_after."`
	PushShowsText           bool `json:"push_shows_text" doc:"Put a message's text in its push. A device can still leave it out."`
}

// SettingsUpdate changes the [Settings] that it holds.
type SettingsUpdate struct {
	MembersCanPost          *bool `json:"members_can_post,omitzero"`
	MembersCanOpenDMs       *bool `json:"members_can_open_dms,omitzero"`
	MembersCanCreateGroups  *bool `json:"members_can_create_groups,omitzero"`
	MembersCanCreatePrivate *bool `json:"members_can_create_private_channels,omitzero"`
	MembersCanCreatePublic  *bool `json:"members_can_create_public_channels,omitzero"`
	MembersCanJoinPublic    *bool `json:"members_can_join_public_channels,omitzero"`
	MembersCanManageMembers *bool `json:"members_can_manage_members,omitzero"`
	MembersCanEdit          *bool `json:"members_can_edit_messages,omitzero"`
	MembersCanDelete        *bool `json:"members_can_delete_messages,omitzero"`
	MembersCanUpload        *bool `json:"members_can_upload_files,omitzero"`
	MembersCanSeePresence   *bool `json:"members_can_see_presence,omitzero"`
	MembersCanMentionAll    *bool `json:"members_can_mention_everyone,omitzero"`
	MembersCanMakeEphemeral *bool `json:"members_can_make_disappearing_chats,omitzero"`
	PushShowsText           *bool `json:"push_shows_text,omitzero"`
}

// DefaultSettings returns the settings of a new workspace.
func DefaultSettings() Settings {
	return Settings{
		MembersCanPost:          true,
		MembersCanOpenDMs:       true,
		MembersCanCreateGroups:  true,
		MembersCanCreatePrivate: true,
		MembersCanCreatePublic:  true,
		MembersCanJoinPublic:    true,
		MembersCanManageMembers: true,
		MembersCanEdit:          true,
		MembersCanDelete:        true,
		MembersCanUpload:        true,
		MembersCanSeePresence:   true,
		MembersCanMentionAll:    true,
		MembersCanMakeEphemeral: true,
		PushShowsText:           true,
	}
}
