local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function hardened(script, env, setting)
  local args = { "run", "--profile", "hardened", "--set", setting or "enabled=true", "--", "sh", "-c", script }
  return process.program(args, { env = env })
end

describe("a file that a variable names", function()
  it("is in sight through its links, read-only, and nothing beside it is", function()
    fs.write(world.outside .. "/corp/ca.pem", "certificate\n")
    fs.write(world.outside .. "/corp/other", "other\n")
    fs.link(world.outside .. "/corp/ca.pem", world.home .. "/ca.pem")
    assert.equal("", hardened("cat ~/ca.pem").stdout)
    local script = 'cat "$AWS_CA_BUNDLE" "$OTHER"; echo x >>"$AWS_CA_BUNDLE" || echo refused'
    local env = { AWS_CA_BUNDLE = world.home .. "/ca.pem", OTHER = world.outside .. "/corp/other" }
    assert.equal("certificate\nrefused\n", hardened(script, env).stdout)
  end)

  it("comes without the private keys that lie with certificates", function()
    local certificate = "-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----\n"
    local key = "-----BEGIN PRIVATE KEY-----\nBB\n-----END PRIVATE KEY-----\n"
    fs.write(world.home .. "/proxy.pem", key .. certificate)
    fs.write(world.home .. "/ca/key.pem", key)
    fs.link(fs.write(world.outside .. "/root.pem", certificate), world.home .. "/ca/0123.0")
    local env = { NODE_EXTRA_CA_CERTS = world.home .. "/proxy.pem", SSL_CERT_DIR = "/etc/ssl:" .. world.home .. "/ca" }
    assert.equal(certificate:rep(2), hardened("cat ~/proxy.pem ~/ca/*", env).stdout)
  end)

  it("stays hidden if it is, and its variable blocked if the user says so", function()
    fs.write(world.home .. "/.aws/ca.pem", "certificate\n")
    local env = { SSL_CERT_FILE = world.home .. "/.aws/ca.pem", AWS_CA_BUNDLE = "set" }
    local policy = 'policy.env.block=["AWS_CA_*"]'
    assert.equal("unset\n", hardened('cat "$SSL_CERT_FILE"; echo ${AWS_CA_BUNDLE-unset}', env, policy).stdout)
  end)

  it("is not reached through a link in the project, and is never home", function()
    fs.write(world.home .. "/diary", "private\n")
    fs.link(world.home .. "/diary", world.project .. "/ca.pem")
    local env = { SSL_CERT_FILE = world.project .. "/ca.pem", SSL_CERT_DIR = world.home }
    assert.equal("ran\n", hardened("cat ca.pem ~/diary; echo ran", env).stdout)
  end)
end)
