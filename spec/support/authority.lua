-- Certificate authorities for specs. Their files are in world.outside, which a sandbox cannot write.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- ECDSA, since not every client takes ed25519. Returns the paths { certificate, key }.
local function make(stem, subject, extensions, issuer)
  local made = { certificate = stem .. ".pem", key = stem .. ".key" }
  local argv = vim.split("openssl req -config /dev/null -x509 -nodes -days 2 -newkey ec -pkeyopt", " ")
  vim.list_extend(argv, { "ec_paramgen_curve:P-256", "-subj", "/CN=" .. subject })
  vim.list_extend(argv, { "-keyout", made.key, "-out", made.certificate })
  vim.list_extend(argv, issuer and { "-CA", issuer.certificate, "-CAkey", issuer.key } or {})
  for _, extension in ipairs(extensions) do
    vim.list_extend(argv, { "-addext", extension })
  end
  process.output(argv)
  return made
end

--- Returns { certificate, key, issue(names), trust() }.
function M.new(name)
  name = name or "authority"
  local directory, issued = fs.mkdir(world.outside .. "/" .. name), 0
  local authority = make(directory .. "/root", name, {
    "basicConstraints=critical,CA:TRUE",
    "keyUsage=critical,keyCertSign",
    "subjectKeyIdentifier=hash",
  })

  --- A server's { certificate, key }, for host names and IPv4 addresses.
  function authority.issue(names)
    issued = issued + 1
    local subjects = vim.tbl_map(function(host)
      return (host:match("^[%d.]+$") and "IP:" or "DNS:") .. host
    end, names)
    return make(directory .. "/" .. issued, "server", {
      "subjectAltName=" .. table.concat(subjects, ","),
      "extendedKeyUsage=serverAuth",
      "authorityKeyIdentifier=keyid",
    }, authority)
  end

  --- Has the user's machine trust it until the spec ends, as a company's would be.
  function authority.trust()
    for _, variable in ipairs({ "SSL_CERT_FILE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS" }) do
      vim.env[variable] = authority.certificate
    end
    return authority
  end
  return authority
end

return M
