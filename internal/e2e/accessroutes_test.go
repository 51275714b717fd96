package e2e

import "github.com/dunlin-im/dunlin/protocol"

// These tables are the specification of who may do what, so they are not taken from the code.
// Each route and frame is aimed at an accessScene. A new one needs one line here, unless it is
// under /v1/admin, for which adminAreas speaks.

// audience is a set of callers.
type audience uint16

const (
	// byAuthor owns the private channel, wrote its messages and is the user that a path names.
	byAuthor audience = 1 << iota
	// byPeer is another member of it.
	byPeer
	// These four are in its workspace but not in it.
	byOutsider
	byServer
	byAdmin
	byCompliance
	// byNamesakes have the author's id in another workspace, with each role.
	byNamesakes
	// byStrangers have no valid token.
	byStrangers

	byNobody   audience = 0
	byMembers           = byAuthor | byPeer
	byManagers          = byServer | byAdmin
	byReaders           = byMembers | byManagers
	// byAnyToken is for what acts on the caller's own things. Its answers are still searched for secrets.
	byAnyToken = byStrangers - 1
	byAnyone   = byAnyToken | byStrangers
)

// access says for whom something succeeds. Everyone else must be refused.
type access struct {
	allowed audience
	// body is a request's, or a frame's fields. It and query can hold an accessScene's {names}.
	body, query string
	// aim is the name that stands for the path's {id}, if the word before that does not say.
	aim string
	// refusal, if set, is a refusal as good as a 401, 403 or 404.
	refusal protocol.Code
}

var routeAccess = map[string]access{
	"GET /healthz":     {allowed: byAnyone},
	"GET /readyz":      {allowed: byAnyone},
	"GET /v1/edges":    {allowed: byAnyone},
	"POST /v1/sign-in": {allowed: byNobody, body: `{"code":"{token}"}`},
	"POST /v1/backup":  {allowed: byNobody, refusal: protocol.CodeInvalidArgument},

	"GET /v1/channels":                           {allowed: byAnyToken},
	"POST /v1/channels":                          {allowed: byAnyToken, body: `{"kind":"dm","members":["carol"]}`},
	"GET /v1/public-channels":                    {allowed: byAnyToken},
	"GET /v1/channels/{id}":                      {allowed: byReaders},
	"PATCH /v1/channels/{id}":                    {allowed: byAuthor | byManagers, body: `{"topic":"new"}`},
	"DELETE /v1/channels/{id}":                   {allowed: byAuthor | byManagers},
	"GET /v1/channels/{id}/members":              {allowed: byReaders},
	"POST /v1/channels/{id}/members":             {allowed: byAuthor | byManagers, body: `{"user_ids":["dave"]}`},
	"PATCH /v1/channels/{id}/members/{user_id}":  {allowed: byAuthor | byManagers, body: `{"owner":true}`},
	"DELETE /v1/channels/{id}/members/{user_id}": {allowed: byAuthor | byManagers},
	"PATCH /v1/channels/{id}/preferences":        {allowed: byMembers, body: `{"muted":true}`},
	"POST /v1/channels/{id}/receipts":            {allowed: byMembers, body: `{"seq":2,"status":"read"}`},
	"POST /v1/channels/{id}/typing":              {allowed: byReaders, body: `{}`},

	"POST /v1/messages":                                        {allowed: byReaders, body: `{"channel_id":"{channels}","text":"hi"}`},
	"GET /v1/channels/{id}/events":                             {allowed: byReaders},
	"GET /v1/channels/{id}/messages":                           {allowed: byReaders},
	"GET /v1/channels/{id}/messages/{ts}":                      {allowed: byReaders},
	"PATCH /v1/channels/{id}/messages/{ts}":                    {allowed: byAuthor, body: `{"metadata":{"a":1}}`},
	"DELETE /v1/channels/{id}/messages/{ts}":                   {allowed: byAuthor | byManagers},
	"PUT /v1/channels/{id}/messages/{ts}/pin":                  {allowed: byReaders},
	"DELETE /v1/channels/{id}/messages/{ts}/pin":               {allowed: byReaders},
	"PUT /v1/channels/{id}/messages/{ts}/reactions/{emoji}":    {allowed: byReaders},
	"DELETE /v1/channels/{id}/messages/{ts}/reactions/{emoji}": {allowed: byReaders},
	"GET /v1/channels/{id}/pins":                               {allowed: byReaders},
	"GET /v1/channels/{id}/threads/{ts}":                       {allowed: byReaders},
	"PATCH /v1/channels/{id}/threads/{ts}":                     {allowed: byMembers, body: `{"following":true}`},
	"GET /v1/threads":                                          {allowed: byAnyToken},
	"POST /v1/search":                                          {allowed: byAnyToken, body: `{"query":"plans"}`},

	"GET /v1/users/{id}":           {allowed: byAnyToken},
	"PUT /v1/users/{id}":           {allowed: byAuthor | byManagers | byNamesakes, body: `{"name":"new"}`},
	"GET /v1/users/{id}/presence":  {allowed: byReaders | byNamesakes},
	"GET /v1/users/{id}/privacy":   {allowed: byAuthor | byManagers | byNamesakes},
	"PATCH /v1/users/{id}/privacy": {allowed: byAuthor | byManagers | byNamesakes, body: `{"hide_read_receipts":true}`},
	"POST /v1/profiles":            {allowed: byAnyToken, body: `{"user_ids":["{users}"]}`},
	"GET /v1/blocks":               {allowed: byAnyToken},
	"PUT /v1/blocks/{user_id}":     {allowed: byAnyToken},
	"DELETE /v1/blocks/{user_id}":  {allowed: byAnyToken},
	"POST /v1/reports":             {allowed: byReaders, body: `{"channel_id":"{channels}","ts":"{messages}"}`},
	"GET /v1/push":                 {allowed: byAnyToken},
	"GET /v1/devices":              {allowed: byAnyToken},
	"PUT /v1/devices/{device}":     {allowed: byAnyToken, body: `{"provider":"apns","token":"beef"}`},
	"DELETE /v1/devices/{device}":  {allowed: byAnyToken},

	"POST /v1/files":                {allowed: byReaders, query: "?name=a&channel_id={channels}", body: "bytes"},
	"GET /v1/files/{id}":            {allowed: byReaders},
	"HEAD /v1/files/{id}":           {allowed: byReaders},
	"GET /v1/files/{id}/thumbnail":  {allowed: byReaders},
	"HEAD /v1/files/{id}/thumbnail": {allowed: byReaders},
	"GET /v1/files/{id}/info":       {allowed: byReaders},
	"POST /v1/files/{id}/links":     {allowed: byReaders},
	"DELETE /v1/files/{id}":         {allowed: byAuthor, aim: "unsent"},
	"OPTIONS /v1/uploads":           {allowed: byAnyToken},
	"POST /v1/uploads":              {allowed: byReaders, query: "?channel_id={channels}"},
	"HEAD /v1/uploads/{id}":         {allowed: byAuthor},
	"PATCH /v1/uploads/{id}":        {allowed: byAuthor},
	"POST /v1/uploads/{id}":         {allowed: byAuthor},
	"DELETE /v1/uploads/{id}":       {allowed: byAuthor},

	// Neither a token nor the signature for another file opens a link.
	"GET /files/{id}":                         {allowed: byNobody, query: "?{signature}"},
	"HEAD /files/{id}":                        {allowed: byNobody, query: "?{signature}"},
	"GET /files/{id}/thumbnail":               {allowed: byNobody, query: "?{signature}"},
	"HEAD /files/{id}/thumbnail":              {allowed: byNobody, query: "?{signature}"},
	"GET /files/exports/{export_id}/download": {allowed: byNobody, query: "?{signature}"},
}

const aimedAtMessage = `,"channel_id":"{channels}","ts":"{messages}"`

// A stranger's frame is their first, and must close the connection.
var frameAccess = map[protocol.FrameType]access{
	protocol.TypeHello:    {allowed: byNobody, body: `,"token":"{token}"`, refusal: protocol.CodeInvalidArgument},
	protocol.TypeRefresh:  {allowed: byAuthor, body: `,"token":"{token}"`},
	protocol.TypePing:     {allowed: byAnyToken},
	protocol.TypeActive:   {allowed: byAnyToken},
	protocol.TypePresence: {allowed: byAnyToken, body: `,"user_ids":["{users}"]`},
	protocol.TypeSync:     {allowed: byAnyToken, body: `,"cursors":{"{channels}":0}`},
	protocol.TypeCall:     {allowed: byReaders, body: `,"method":"GET","path":"/v1/channels/{channels}"`},
	protocol.TypeSend:     {allowed: byReaders, body: `,"channel_id":"{channels}","text":"hi"`},
	protocol.TypeTyping:   {allowed: byReaders, body: `,"channel_id":"{channels}"`},
	protocol.TypeReceipt:  {allowed: byMembers, body: `,"channel_id":"{channels}","seq":2,"status":"read"`},
	protocol.TypeEdit:     {allowed: byAuthor, body: aimedAtMessage + `,"metadata":{"a":2}`},
	protocol.TypeDelete:   {allowed: byAuthor | byManagers, body: aimedAtMessage},
	protocol.TypeReact:    {allowed: byReaders, body: aimedAtMessage + `,"emoji":"x"`},
	protocol.TypePin:      {allowed: byReaders, body: aimedAtMessage},
}
