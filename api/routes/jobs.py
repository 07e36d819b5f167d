"""Jobs, and the choice between answering now and making one."""

from fastapi import APIRouter, Request, Response

from api.submission import to_response
from service.messages import Submission

router = APIRouter()


async def respond(request: Request, submission: Submission) -> Response:
    return to_response(await request.app.state.runtime.run(submission))
