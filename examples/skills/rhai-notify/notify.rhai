let url = env("NOTIFY_URL") + "/notes";
// This is only a handle. pawl puts the token in its place as the request leaves.
let token = env("NOTIFY_TOKEN");
let headers = if token == () { #{} } else { #{ authorization: "Bearer " + token } };

let answer = switch tool_name {
    "notify_send" => http_post(url, #{ text: args.text }, headers),
    "notify_list" => http_get(url, headers),
};
if answer.status >= 300 {
    throw `the service answered ${answer.status}: ${answer.body}`;
}
answer.body
