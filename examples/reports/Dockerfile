FROM towline:dev

USER root
RUN pip install fastapi==0.170.9 uvicorn==0.58.0
USER 65532:65532
COPY reports.py ./
