local api = require("flemma.sandbox.api")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local violation = require("flemma.sandbox.tools.violation")
local world = require("spec.support.world")

local function deny(categories, extra)
  confined.setup({ policy = { commands = { deny = categories, extra = extra }, cooldown_days = 14 } })
end

--- Only reads the text. Nothing in this file's tables is run.
local function category(command)
  local refusal = require("flemma.sandbox.approval.gate").judge(nil, "bash", { command = command }).forbidden
  return refusal and refusal.rule:match(": (.*)") or "allowed"
end

local CASES = {
  ["git-remote"] = {
    "git push",
    "git -C /tmp -c a.b=c --git-dir=x --work-tree y --no-pager push origin",
    "/usr/lib/git-core/git-push",
    "git remote -v add x y",
    "git remote set-url origin y",
    "git config --global user.name x",
    "git config --glob user.name x",
    "git -c a.b=c config --system",
    "git config --global --unset user.name",
    "git config set --global user.name x",
    "git subtree --prefix lib push",
    "git fetch-pack x",
    "git -c alias.up=push up",
    "cd x && env A=1 timeout 5 sh -c 'git send-email'",
  },
  forge = { "gh", "x=$(glab mr list)", "echo 1 | xargs hub" },
  ["api-calls"] = {
    "curl -sS https://api.openai.com/v1/models",
    "wget HTTPS://me@GitHub.com.:443/x",
    "curl --url=gitlab.com",
  },
  ["remote-shell"] = { "ssh host", "nc.openbsd -l 1", "rsync -a a b" },
  publish = {
    "npm --registry x publish",
    "npm pub",
    "yarn npm publish",
    "cargo +nightly publish",
    "python3 -m twine upload",
  },
  cloud = { "aws s3 ls" },
  containers = { "docker ps", "terraform -chdir=x apply" },
  privilege = { "sudo ls" },
  filesystem = { "rm -rf /", "rm -r /etc/", "rm -fr ~/*", 'rm -rf "$HOME"', "mkfs.ext4 x", "dd if=x of=/dev/sda" },
  ["pip-install"] = { "pip install x", "pip3.12 -q install x", "python3 -I -m pip install x", "python -mpip install" },
  extra = { "make deploy", "make -C sub -j4 V=1 deploy", "git -C x commit -m y --no-verify", "./ship.sh now" },
  cooldown = {
    "npm install x --before=2999-01-01",
    "npm --befo tomorrow install",
    "npm i --no-before",
    "npm i --min-release-age 0",
    "npm i --min-release-age-exclude=x",
    "npx -y --before= x",
  },
  allowed = {
    "git commit -m push",
    "git -C push status",
    "git stash push",
    "git help push",
    "git remote -v",
    "git remote show add",
    "git config user.name x",
    "git config --global user.name",
    "git config --global --list",
    "git fetch && git pull",
    "echo git push; command -v gh; grep -r 'sudo ls' .",
    "gh() { echo; }; gh",
    "curl -e https://github.com https://example.invalid/github.com",
    "curl https://github.com.example.invalid",
    "npm -s run publish",
    "npm install publish",
    "uv pip install x",
    "pip list",
    "python3 script.py -m pip install",
    "terraform plan",
    "rm -rf build /tmp/x ~/project/x",
    "dd if=x of=/dev/null",
    "make deploy-docs",
    "make test",
    "git commit -m y",
    "npm i --before=2001-01-01 --min-release-age=30",
    "npm run x -- --before=2999-01-01",
    "npx tool --before x",
  },
}

describe("the deny list", function()
  for wanted, commands in pairs(CASES) do
    it("classes commands as " .. wanted, function()
      deny({ "all", "pip-install" }, { "make deploy", "git commit --no-verify", "./ship.sh" })
      for _, command in ipairs(commands) do
        assert.equal(wanted, category(command), command)
      end
    end)
  end

  it("is empty by default", function()
    assert.equal("allowed", category("git push; sudo ls; npm i --before=2999-01-01"))
    assert.equal(vim.env.PATH, confined.output("printenv PATH"))
  end)

  it('leaves pip out of "all", and lets $remove take out more', function()
    deny({ ["$set"] = { "all" }, ["$remove"] = "remote-shell" })
    assert.same({ "allowed", "allowed", "forge" }, vim.tbl_map(category, { "pip install x", "ssh x", "gh" }))
  end)

  it("names a bad setting and its cure", function()
    for setting, cure in pairs({
      ['commands.deny=["git push"]'] = "none of all, git-remote, forge",
      ['commands.extra=["a; b"]'] = "plain words",
      ['commands.extra=["make $X"]'] = "plain words",
      ['commands.extra=[" "]'] = "plain words",
      ["cooldown_days=-1"] = "whole number",
    }) do
      local result = process.program({ "run", "--set", "policy." .. setting, "--", "true" })
      assert.equal(2, result.code)
      expect.contains(result.stderr, setting:match("^[^=]*"), cure)
    end
  end)

  it("needs trust for frontmatter that takes rules away, and none for more", function()
    deny({ "forge" }, { "make deploy" })
    local function difference(policy)
      local bufnr = chat.open({}, { frontmatter = "flemma.opt.sandbox = { policy = " .. policy .. " }" })
      return api.status(bufnr).difference
    end
    assert.same({}, difference('{ commands = { deny = { "cloud" }, extra = {} }, cooldown_days = 30 }'))
    assert.same(
      {
        "sandbox.policy.commands.deny: removes forge",
        "sandbox.policy.commands.extra: removes make deploy",
        "sandbox.policy.cooldown_days: 14 -> 0",
      },
      difference([[{ cooldown_days = 0,
      commands = { deny = { ["$remove"] = "all" }, extra = { ["$remove"] = "make deploy" } } }]])
    )
  end)
end)

describe("the bash tool", function()
  it("runs no part of a call that holds a denied command, whoever approved it", function()
    local call = chat.bash("touch started; make deploy")
    call.status = "approved"
    deny({}, { "make deploy" })
    local result = chat.run(call)
    expect.contains(result.text, "flemma-sandbox: blocked: extra: make deploy\n")
    local wanted = { kind = "command", target = "make deploy", rule = "policy.commands.extra: extra" }
    assert.same(wanted, violation.read(result.text))
    assert.is_false(fs.exists(world.project .. "/started"))

    api.set_enabled(false)
    chat.run(call)
    assert.is_true(fs.exists(world.project .. "/started"))
  end)

  it("leaves what the text does not show to the shims", function()
    deny({ "git-remote" })
    expect.contains(chat.run(chat.bash('verb=push; git "$verb"')).text, "blocked: git-remote: git push", "126")
  end)
end)
