# Entries of every kind, as JSON and through the provider's typed resources.

resource "consul_config_entry" "first" {
  for_each = {
    "proxy-defaults/global"     = jsonencode({ Config = { local_connect_timeout_ms = 1000 } })
    "mesh/mesh"                 = jsonencode({ TransparentProxy = { MeshDestinationsOnly = true } })
    "exported-services/default" = jsonencode({ Services = [{ Name = "web", Consumers = [{ Peer = "east" }] }] })
    "service-defaults/web"      = jsonencode({ Protocol = "http", TransparentProxy = {} })
    "service-resolver/web"      = jsonencode({ ConnectTimeout = "15s", Subsets = { v1 = { Filter = "Service.Meta.version == 1" } } })
    "jwt-provider/okta"         = jsonencode({ Issuer = "okta", JSONWebKeySet = { Remote = { URI = "https://127.0.0.1/keys" } } })
    "terminating-gateway/out"   = jsonencode({ Services = [{ Name = "billing" }] })
    "inline-certificate/site"   = jsonencode({ Certificate = local.certificate, PrivateKey = local.private_key })

    "file-system-certificate/disk" = jsonencode({ Certificate = "/site.pem", PrivateKey = "/site.key" })
  }
  kind        = dirname(each.key)
  name        = basename(each.key)
  config_json = each.value
}

resource "consul_config_entry" "second" {
  for_each = {
    "service-splitter/web"  = jsonencode({ Splits = [{ Weight = 66.67 }, { Weight = 33.33, ServiceSubset = "v1" }] })
    "service-router/web"    = jsonencode({ Routes = [{ Match = { HTTP = { PathPrefix = "/a" } }, Destination = { RequestTimeout = "2s" } }] })
    "service-intentions/db" = jsonencode({ Sources = [{ Name = "*", Action = "deny" }, { Name = "web", Action = "allow" }] })
    "ingress-gateway/in"    = jsonencode({ Listeners = [{ Port = 8080, Protocol = "http", Services = [{ Name = "web" }] }] })
    "api-gateway/api" = jsonencode({ Listeners = [
      { Name = "https", Port = 8443, Protocol = "http", TLS = { Certificates = [{ Kind = "inline-certificate", Name = "site" }] } },
      { Name = "db", Port = 5432, Protocol = "tcp" },
    ] })
  }
  kind        = dirname(each.key)
  name        = basename(each.key)
  config_json = each.value
  depends_on  = [consul_config_entry.first]
}

resource "consul_config_entry" "routes" {
  for_each = {
    "http-route/shop" = jsonencode({ Parents = [{ Kind = "api-gateway", Name = "api" }], Rules = [{ Services = [{ Name = "web" }] }] })
    "tcp-route/db"    = jsonencode({ Parents = [{ Kind = "api-gateway", Name = "api" }], Services = [{ Name = "db" }] })
  }
  kind        = dirname(each.key)
  name        = basename(each.key)
  config_json = each.value
  depends_on  = [consul_config_entry.second]
}

resource "consul_config_entry_service_defaults" "admin" {
  name     = "admin"
  protocol = "http"

  # The provider reports these blocks whatever the server says.
  expose { checks = true }
  mesh_gateway { mode = "none" }
  transparent_proxy {
    outbound_listener_port = 15001
    dialed_directly        = false
  }
}

resource "consul_config_entry_service_resolver" "admin" {
  name            = consul_config_entry_service_defaults.admin.name
  connect_timeout = "5s"
  request_timeout = "10s"
  subsets {
    name         = "v1"
    filter       = "Service.Meta.version == 1"
    only_passing = true
  }
}

resource "consul_config_entry_service_splitter" "admin" {
  name = consul_config_entry_service_resolver.admin.name
  splits {
    weight         = 100
    service        = "admin"
    service_subset = "v1"
  }
}

resource "consul_config_entry_service_intentions" "admin" {
  name = consul_config_entry_service_defaults.admin.name
  sources {
    name = "web"
    type = "consul"
    permissions {
      action = "allow"
      http {
        path_exact = "/status" # the provider never sends path_prefix
        methods    = ["GET"]
      }
    }
  }
}

resource "consul_intention" "cache" {
  source_name      = "web"
  destination_name = "cache"
  action           = "allow"
  meta             = { team = "shop" }
}

resource "consul_acl_auth_method" "nomad" {
  name          = "nomad"
  type          = "jwt"
  max_token_ttl = "1h0m0s"
  config_json = jsonencode({
    JWTValidationPubKeys = [local.certificate]
    JWTSupportedAlgs     = ["ES256"]
    BoundAudiences       = ["consul.io"]
    ClaimMappings        = { nomad_service = "nomad_service" }
  })
}

resource "consul_acl_binding_rule" "services" {
  auth_method = consul_acl_auth_method.nomad.name
  selector    = "\"nomad_service\" in value"
  bind_type   = "service"
  bind_name   = "$${value.nomad_service}"
}
