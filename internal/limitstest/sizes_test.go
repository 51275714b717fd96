package limitstest

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	tooLarge, invalid, conflict = protocol.CodeTooLarge, protocol.CodeInvalidArgument, protocol.CodeConflict
	// These are far past a limit, and yet fit in a body, so that it is that limit which meets them.
	farBytes, farItems = 2_000_000, 150_000
	// farInURL fits in a request's headers.
	farInURL = 20_000
	huge     = 64 << 20
)

// sized tries input of a size that is the limit, one more, and far more.
func sized(what string, limit, far int, past protocol.Code, try func(c *client, n int) answer) trial {
	return trial{what: what, run: func(c *client) {
		c.t.Helper()
		at := try(c, limit)
		c.want(fmt.Sprintf("%d (%.200s)", limit, at.body), at.Code, taken)
		for _, n := range []int{limit + 1, far} {
			c.quickly(fmt.Sprint(n), func() {
				got := try(c, n)
				if c.want(fmt.Sprintf("%d (%.200s)", n, got.body), got.Code, past); len(got.body) > 2048 {
					c.t.Errorf("the refusal of %d has %d bytes", n, len(got.body))
				}
			})
		}
	}}
}

// with returns a try that puts part(n) in place of the @ in a request or its body.
func with(request, body string, part func(n int) string) func(*client, int) answer {
	return func(c *client, n int) answer {
		return c.call(strings.Replace(request, "@", part(n), 1), strings.Replace(body, "@", part(n), 1))
	}
}

func sending(fields string, part func(n int) string) func(*client, int) answer {
	return with("POST /v1/messages", `{"channel_id":"c",`+fields+`}`, part)
}

func number(n int) string   { return fmt.Sprint(n) }
func ids(n int) string      { return list(n, `"u%d"`) }
func objectOf(n int) string { return `{"a":"` + letters(n-len(`{"a":""}`)) + `"}` }
func accents(n int) string  { return strings.Repeat("é", n) }

// nested is, as a field of a request, n levels deep.
func nested(n int) string {
	return `{"a":` + strings.Repeat("[", n-2) + strings.Repeat("]", n-2) + "}"
}

func claiming(claim string) func(*client, int) answer {
	return func(c *client, n int) answer {
		claims := jwt.MapClaims{"sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
		claims[claim] = letters(n)
		signed := must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret)))(c.t)
		return c.call("GET /v1/channels", "", "Authorization", "Bearer "+signed)
	}
}

func byCounsel(try func(*client, int) answer) func(*client, int) answer {
	return func(c *client, n int) answer { return try(c.as("counsel", protocol.RoleCompliance), n) }
}

func sizeTrials() []trial {
	const helloRow, idRow, profileRow = "a `hello` or `refresh` frame", "a user id, workspace id or `device`", "`name`, `email`, `avatar`, `metadata`"
	const usersRow, watchRow, reasonRow = "one request's `members` or `user_ids`", "users in `POST /v1/profiles`, or in a watch", "a `reason` or `resolution`"
	return []trial{
		sized("a frame, or a WebSocket message", protocol.MaxFrameBytes, huge, tooLarge, func(c *client, n int) answer {
			return c.signIn().ask(padded(`{"type":"ping"}`, n))
		}),
		sized(helloRow, protocol.MaxHelloBytes, huge, tooLarge, func(c *client, n int) answer { return c.dial().ask(padded(c.hello(), n)) }),
		sized(helloRow, protocol.MaxHelloBytes, protocol.MaxFrameBytes, tooLarge, func(c *client, n int) answer {
			return c.signIn().ask(padded(`{"type":"refresh","token":"`+c.token+`"}`, n))
		}),
		sized("a REST body", protocol.MaxBodyBytes, huge, tooLarge, func(c *client, n int) answer {
			return c.call("POST /v1/messages", padded(`{"channel_id":"c","text":"hi"}`, n))
		}),
		{what: "a request's headers", run: func(c *client) {
			c.do("GET /v1/channels", "", "Padding", letters(31<<10))
			c.want("48 KiB", c.call("GET /v1/channels", "", "Padding", letters(48<<10)).Code, "431")
			c.quickly("far more", func() { // the answer can be lost in a reset
				if c.call("GET /v1/channels", "", "Padding", letters(huge)).Code == taken {
					c.t.Error("64 MiB of headers were taken")
				}
			})
		}},
		sized("nesting of JSON", protocol.MaxJSONDepth, farBytes/2, protocol.CodeMalformed, sending(`"text":"hi","metadata":@`, nested)),
		sized("`text`", protocol.MaxTextChars, farBytes/2, tooLarge, sending(`"text":"@"`, accents)),
		sized("`blocks`, together", protocol.MaxBlocksBytes, farBytes, tooLarge, sending(`"blocks":[@]`, objectOf)),
		sized("`blocks`, together", protocol.MaxBlocksBytes/2, farBytes/3, tooLarge, sending(`"blocks":[@{}]`, func(n int) string { return strings.Repeat("{},", n-1) })),
		sized("`metadata`", protocol.MaxMetadataBytes, farBytes, tooLarge, sending(`"text":"hi","metadata":@`, objectOf)),
		sized("an idempotency key", protocol.MaxKeyBytes, farBytes, tooLarge, sending(`"text":"hi","idempotency_key":"@"`, letters)),
		sized("a channel's `name`", protocol.MaxNameChars, farBytes/2, tooLarge, with("PATCH /v1/channels/c", `{"name":"@"}`, accents)),
		sized("a channel's `topic`", protocol.MaxTopicChars, farBytes/2, tooLarge, with("PATCH /v1/channels/c", `{"topic":"@"}`, accents)),
		sized("a channel's `id`", protocol.MaxChannelIDBytes, farBytes, invalid, with("POST /v1/channels", `{"kind":"public","id":"@"}`, letters)),
		sized(idRow, protocol.MaxIDBytes, farBytes, invalid, with("POST /v1/channels/c/members", `{"user_ids":["@"]}`, letters)),
		sized(idRow, protocol.MaxIDBytes, 10_000, protocol.CodeInvalidToken, claiming("sub")),
		sized(idRow, protocol.MaxIDBytes, 10_000, protocol.CodeInvalidToken, claiming("ws")),
		sized(idRow, protocol.MaxIDBytes, 10_000, invalid, func(c *client, n int) answer {
			return c.dial().ask(`{"type":"hello","token":"` + c.token + `","device":"` + letters(n) + `"}`)
		}),
		sized("a group", protocol.MaxGroupMembers, protocol.MaxUsersPerRequest, protocol.CodeGroupFull, with("POST /v1/channels", `{"kind":"group","members":[@]}`, ids)),
		sized(usersRow, protocol.MaxUsersPerRequest, farItems, tooLarge, with("POST /v1/channels", `{"kind":"private","members":[@]}`, ids)),
		sized(usersRow, protocol.MaxUsersPerRequest, farItems, tooLarge, with("POST /v1/channels/c/members", `{"user_ids":[@]}`, ids)),
		sized("a sync's `cursors`", protocol.MaxSyncCursors, 80_000, tooLarge, func(c *client, n int) answer {
			return c.signIn().ask(`{"type":"sync","cursors":{` + list(n, `"u%d":1`) + `}}`)
		}),
		sized("a list's `limit`", protocol.MaxPageItems, 1<<31-1, invalid, with("GET /v1/channels/c/messages?limit=@", "", number)),
		sized("an `emoji`", protocol.MaxEmojiBytes, farInURL, tooLarge, func(c *client, n int) answer {
			return c.call("PUT "+c.say("hi")+"/reactions/"+letters(n), "")
		}),

		sized(profileRow, protocol.MaxNameChars, farBytes/2, tooLarge, with("PUT /v1/users/ann", `{"name":"@"}`, accents)),
		sized(profileRow, protocol.MaxEmailBytes, farBytes, tooLarge, func(c *client, n int) answer {
			return c.call("PUT /v1/users/ann", `{"email":"`+letters(n-len("@example.com"))+`@example.com"}`)
		}),
		sized(profileRow, protocol.MaxAvatarBytes, farBytes, tooLarge, with("PUT /v1/users/ann", `{"avatar":"@"}`, func(n int) string {
			return ("https://example.com/" + letters(n))[:n]
		})),
		sized(profileRow, protocol.MaxMetadataBytes, farBytes, tooLarge, with("PUT /v1/users/ann", `{"metadata":@}`, objectOf)),
		sized(watchRow, protocol.MaxProfilesPerRequest, farItems, tooLarge, with("POST /v1/profiles", `{"user_ids":[@]}`, ids)),
		sized(watchRow, protocol.MaxWatched, 80_000, tooLarge, func(c *client, n int) answer {
			return c.signIn().ask(`{"type":"presence","user_ids":[` + ids(n) + `]}`)
		}),
		sized(watchRow, protocol.MaxWatchBytes, protocol.MaxFrameBytes, tooLarge, func(c *client, n int) answer {
			return c.signIn().ask(padded(`{"type":"presence","user_ids":["a"]}`, n))
		}),
		sized(reasonRow, protocol.MaxReasonChars, farBytes/2, tooLarge, with("POST /v1/reports", `{"user_id":"bob","reason":"@"}`, accents)),
		sized(reasonRow, protocol.MaxReasonChars, farBytes/2, tooLarge, func(c *client, n int) answer {
			report := fields[protocol.Report](c, c.do("POST /v1/reports", `{"user_id":"bob"}`))
			return c.call("POST /v1/admin/reports/"+report.ID+"/resolve", `{"resolution":"`+accents(n)+`"}`)
		}),

		sized("a message's `files`", protocol.MaxFiles, 60_000, tooLarge, sendingFiles),
		sized("a file's name", protocol.MaxFileNameChars, farInURL/6, tooLarge, with("POST /v1/files?name=@", "bytes", func(n int) string { return url.QueryEscape(accents(n)) })),
		sized("a link's life", int(protocol.MaxLinkLifetime.Seconds()), 1<<31-1, invalid, func(c *client, n int) answer {
			return c.call(fmt.Sprintf("POST /v1/files/%s/links?ttl=%ds", c.upload("bytes").ID, n), "")
		}),
		{what: "the rest of a form, on either side of its file", run: func(c *client) {
			part := func(head, content string) string {
				return "--b\r\nContent-Disposition: form-data; " + head + "\r\n\r\n" + content + "\r\n"
			}
			for size, want := range map[int]protocol.Code{56 << 10: taken, 80 << 10: protocol.CodeMalformed, 200 << 10: protocol.CodeMalformed} {
				file, rest := part(`name="file"; filename="a"`, "bytes"), part(`name="other"`, letters(size))
				for _, form := range []string{file + rest, rest + file} {
					c.want(fmt.Sprint(size), c.call("POST /v1/files", form+"--b--\r\n", "Content-Type", "multipart/form-data; boundary=b").Code, want)
				}
			}
		}},

		sized("a query", protocol.MaxTextChars, farBytes/2, tooLarge, with("POST /v1/search", `{"query":"@"}`, accents)),
		sized("`channel_ids`", protocol.MaxSearchChannels, farItems, tooLarge, with("POST /v1/search", `{"query":"a","channel_ids":[@]}`, ids)),
		sized("`limit`", protocol.MaxPageItems, 1<<31-1, invalid, with("POST /v1/search", `{"query":"a","limit":@}`, number)),

		sized("a hold's users", protocol.MaxScopeItems, farItems, tooLarge, byCounsel(with("POST /v1/admin/holds", `{"matter":"m","users":[@]}`, ids))),
		sized("an import's parts", protocol.MaxImportParts-1, 1<<31-1, invalid, func(c *client, n int) answer {
			return c.call(fmt.Sprint("PUT ", c.importUpload(), "/parts/", n), "zip")
		}),
		sized("an import's user map", protocol.MaxUserMapBytes, 2*huge, tooLarge, func(c *client, n int) answer {
			const rows = "slack_id,user_id\nU1,ann\n"
			return c.call("PUT "+c.importUpload()+"/user-map", rows+strings.Repeat("\n", n-len(rows)))
		}),
		hooked(sized("a webhook's channels", protocol.MaxWebhookChannels, farItems, tooLarge, func(c *client, n int) answer {
			return c.call("POST /v1/admin/webhooks", `{"url":"`+c.mock(nil)+`","channel_ids":[`+ids(n)+`]}`)
		})),
		hooked(sized("a send hook's timeout", int(protocol.MaxSendHookTimeout.Milliseconds()), 1<<31-1, invalid, func(c *client, n int) answer {
			return c.call("PUT /v1/admin/send-hook", fmt.Sprintf(`{"url":%q,"timeout_ms":%d}`, c.mock(nil), n))
		})),
	}
}

func (c *client) upload(content string) protocol.File {
	return fields[protocol.File](c, c.do("POST /v1/files?name=a", content))
}

func (c *client) importUpload() string {
	return "/v1/admin/imports/uploads/" + fields[protocol.ImportUpload](c, c.do("POST /v1/admin/imports/uploads", "")).ID
}

// sendingFiles makes up the ids of those past the limit.
func sendingFiles(c *client, n int) answer {
	files := ids(n)
	if n <= protocol.MaxFiles {
		uploaded := make([]string, n)
		for i := range uploaded {
			uploaded[i] = `"` + c.upload("bytes").ID + `"`
		}
		files = strings.Join(uploaded, ",")
	}
	return c.call("POST /v1/messages", `{"channel_id":"c","files":[`+files+`]}`)
}
