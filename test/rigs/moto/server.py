"""moto, corrected where it differs from AWS in ways that a node roller depends on.

    server.py LAMBDA_URL

Prints its port, and ends when its stdin closes. Step Functions really executes definitions, and sends each Lambda
task to LAMBDA_URL as the Invoke API. POST /_rig/NAME does what no AWS API can: see `controls` in scaling.py.
"""

import copy
import json
import logging
import os
import sys
import threading

os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"

import boto3
from moto.core.config import default_user_config
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.stepfunctions.models import StateMachine
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

import scaling
import simulation  # noqa: F401  (these three correct moto as they are imported)
import stacks  # noqa: F401
import templates  # noqa: F401

# moto deep-copies a machine with its running executions, which fails from the second execution on.
StateMachine.__deepcopy__ = lambda machine, _: copy.copy(machine)
default_user_config["stepfunctions"]["execute_state_machine"] = True
make_client = boto3.client


def client(*args, **options):
    if options.get("service_name") == "lambda":
        options["endpoint_url"] = sys.argv[1]
    return make_client(*args, **options)


boto3.client = client
moto = DomainDispatcherApplication(create_backend_app)
one_at_a_time = threading.Lock()


def app(environ, start_response):
    with one_at_a_time:
        scaling.settle_all()
        if not environ["PATH_INFO"].startswith("/_rig/"):
            return moto(environ, start_response)
        answer = scaling.controls[environ["PATH_INFO"][6:]](**Request(environ).get_json(force=True))
        return Response(json.dumps(answer))(environ, start_response)


logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = make_server("127.0.0.1", 0, app, threaded=True)
os.environ["MOTO_PORT"] = str(server.server_port)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
os._exit(0)
