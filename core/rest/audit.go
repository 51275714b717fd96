package rest

import (
	"cmp"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/protocol"
)

const jsonLinesType = "application/jsonl"

var (
	auditUserParameter     = parameter{"user_id", "query", "string", "Only what this user did."}
	auditRoleParameter     = parameter{"role", "query", "string", "Only what was done with this role: admin, compliance, server or member."}
	auditActionParameter   = parameter{"action", "query", "string", "Only this action, such as deleteMessage."}
	auditChannelParameter  = parameter{"channel_id", "query", "string", "Only what named or read this channel."}
	auditOutcomeParameter  = parameter{"outcome", "query", "string", "Only this outcome: started, ok, an error's code, or refused for any error."}
	auditContainsParameter = parameter{"contains", "query", "string", "Only entries whose request, parameters or result hold this, such as a user's id."}
	auditFromParameter     = parameter{"from", "query", "string", "Only entries with this ts or a later one."}
	auditToParameter       = parameter{"to", "query", "string", "Only entries with this ts or an earlier one."}
	auditOrderParameter    = parameter{"order", "query", "string", "newest, by default, or oldest."}
	auditAfterParameter    = parameter{"after", "query", "integer", "Only entries with a higher seq."}
)

func auditRoutes() []route {
	all := []route{
		bodiless(operation{
			id: "listAudit", method: http.MethodGet, path: protocol.AuditPath, audit: auditDisclosure, summary: "List the audit log, newest first",
			parameters: paged(auditUserParameter, auditRoleParameter, auditActionParameter, auditChannelParameter, auditOutcomeParameter,
				auditContainsParameter, auditFromParameter, auditToParameter, auditOrderParameter),
		}, listAudit),
		bodiless(operation{
			id: "getAuditHead", method: http.MethodGet, path: protocol.AuditPath + "/head", summary: "Get the seq and hash of the audit log's last entry, to keep",
		}, func(c *call) (*protocol.AuditHead, error) {
			log, err := c.Audit.Snapshot(c.ctx, c.caller.Workspace)
			return new(log.Head()), err
		}),
		{operation: operation{
			id: "exportAudit", method: http.MethodGet, path: protocol.AuditPath + "/export", parameters: []parameter{auditAfterParameter},
			summary: "Download the audit log as JSON lines, oldest first", amend: describeAuditExport,
		}, stream: exportAudit},
	}
	for i, r := range all {
		all[i] = restricted(r, protocol.RoleCompliance)
	}
	return all
}

func listAudit(c *call) (*protocol.AuditPage, error) {
	page, err := c.page()
	text := func(p parameter) string {
		value, failure := orZero(optional(c, p, parseText))
		err = cmp.Or(err, failure)
		return value
	}
	filter := &audit.Filter{
		UserID: text(auditUserParameter), Action: text(auditActionParameter), ChannelID: text(auditChannelParameter),
		Outcome: text(auditOutcomeParameter), Contains: text(auditContainsParameter),
	}
	var roleErr, fromErr, toErr error
	filter.Role, roleErr = optional(c, auditRoleParameter, parseRole)
	filter.From, fromErr = orZero(optional(c, auditFromParameter, parseTS))
	filter.To, toErr = orZero(optional(c, auditToParameter, parseTS))
	oldestFirst, orderErr := orZero(optional(c, auditOrderParameter, parseOldestFirst))
	if err := cmp.Or(err, roleErr, fromErr, toErr, orderErr); err != nil {
		return nil, err
	}
	log, err := c.Audit.Snapshot(c.ctx, c.caller.Workspace)
	if err != nil {
		return nil, err
	}
	return log.Page(c.ctx, filter, oldestFirst, page.Cursor, cmp.Or(page.Limit, protocol.DefaultPageItems))
}

func parseRole(text string) (protocol.Role, string) {
	switch role := protocol.Role(text); role {
	case "member", protocol.RoleMember:
		return protocol.RoleMember, ""
	case protocol.RoleAdmin, protocol.RoleCompliance, protocol.RoleServer:
		return role, ""
	}
	return "", "admin, compliance, server or member"
}

func parseOldestFirst(text string) (bool, string) {
	if text != "newest" && text != "oldest" {
		return false, "newest or oldest"
	}
	return text == "oldest", ""
}

func exportAudit(c *call) error {
	after, err := orZero(optional(c, auditAfterParameter, parseSeq))
	if err != nil {
		return err
	}
	log, err := c.Audit.Snapshot(c.ctx, c.caller.Workspace)
	if err != nil {
		return err
	}
	if head := log.Head(); after >= head.Seq { // it has at least this export's own start
		return protocol.Errorf(protocol.CodeConflict, "after is %d, but before this request the log ended at entry %d", after, head.Seq-1)
	}
	c.writer.Header().Set("Content-Type", jsonLinesType)
	c.writer.Header().Set(protocol.AuditHeadHeader, log.Head().String())
	// After a failure part of the way, the problem is the last line, which no check passes.
	return log.Export(c.ctx, after, c.writer)
}

func describeAuditExport(op *huma.Operation) {
	op.Responses["200"] = &huma.Response{
		Description: "One AuditEntry a line",
		Content:     map[string]*huma.MediaType{jsonLinesType: {Schema: &huma.Schema{Type: huma.TypeString}}},
		Headers: map[string]*huma.Param{protocol.AuditHeadHeader: {
			Description: "SEQ:HASH of the last line. A download that ends elsewhere is not whole.", Schema: &huma.Schema{Type: huma.TypeString},
		}},
	}
}
