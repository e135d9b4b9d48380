local day = require("spec.support.day")
local requires = require("spec.support.requires")

-- Serves the project on a free port while the command in its arguments runs, with the address added.
local SERVER = [[
const server = require("http").createServer((request, response) => {
  require("fs").readFile("." + request.url, (error, text) => response.writeHead(error ? 404 : 200).end(text));
});
server.listen(0, "127.0.0.1", () => {
  const [program, ...rest] = process.argv.slice(2);
  const address = `http://localhost:${server.address().port}/index.html`;
  require("child_process").spawn(program, [...rest, address], { stdio: "inherit" }).on("exit", process.exit);
});
]]

describe("inside as outside,", function()
  it(
    "a development server answers a script and a headless browser",
    day.same(function()
      requires("node")
      requires("chromium")
      day.project({
        ["serve.js"] = SERVER,
        ["index.html"] = "<!doctype html><body><script>document.body.textContent = 6 * 7</script>",
      })
    end, {
      "node serve.js curl -sS",
      "node serve.js node -e 'fetch(process.argv[1]).then((reply) => console.log(reply.status))'",
      [[node serve.js chromium --headless --user-data-dir="$(mktemp -d)" --disable-background-networking \
      --host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE localhost" --dump-dom 2>/dev/null]],
    })
  )
end)
