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
	}
}
